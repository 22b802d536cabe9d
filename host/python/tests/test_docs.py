"""The manual's examples."""

import re
from pathlib import Path

import pytest

FIRST, *REST = re.findall(
    r"```python\n(.*?)```", Path(__file__).with_name("python.md").read_text(), re.DOTALL
)


@pytest.mark.parametrize("example", REST, ids=range(len(REST)))
def test_it_runs(request, example):
    if "import torch" in example:
        request.getfixturevalue("torch")
    exec(FIRST + example, {})  # noqa: S102
