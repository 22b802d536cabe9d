"""The manual's examples, and what `help` shows."""

import ast
import inspect
import re
from pathlib import Path

import pytest

import warpiter as wp

FIRST, *REST = re.findall(
    r"```python\n(.*?)```", Path(__file__).with_name("python.md").read_text(), re.DOTALL
)


@pytest.mark.parametrize("example", REST, ids=range(len(REST)))
def test_it_runs(request, example):
    if "import torch" in example:
        request.getfixturevalue("torch")
    exec(FIRST + example, {})  # noqa: S102


def test_help_describes_every_name_as_the_stubs_do():
    assert [name for name in wp.__all__ if name[0] != "_" and not getattr(wp, name).__doc__] == []
    stubs = ast.parse(Path(wp.__file__).with_name("_native.pyi").read_text())
    left = [(wp._native, node) for node in stubs.body]
    for owner, node in left:
        if isinstance(node, ast.ClassDef | ast.FunctionDef) and node.name[0] != "_":
            own = getattr(owner, node.name)
            assert ast.get_docstring(node) in (None, inspect.getdoc(own)), node.name
            left += [(own, inner) for inner in node.body]
