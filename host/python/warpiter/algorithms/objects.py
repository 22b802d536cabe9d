"""The `make_*` objects of cuda.compute.

A kernel is made at its first call and then kept, and a job finds its own temporary storage. So an
object has only the settings that its calls do not repeat.
"""

from __future__ import annotations

from collections.abc import Callable
from enum import IntEnum
from typing import Any

from .._ops import Determinism, SortOrder
from . import folds, selections, sorted_inputs, sorts

_FORMAT, _VERSION = "warpiter algorithm", 1
_SETTINGS: dict[str, type[IntEnum]] = {"order": SortOrder, "determinism": Determinism}
#: A histogram's object takes these as arrays of one item.
_LEVELS = {f"h_{name}": name for name in ("num_output_levels", "lower_level", "upper_level")}
_ALGORITHMS: dict[str, Callable[..., None]] = {}


class ProxyArray:
    """Stands for an array when an object is made."""

    def __init__(self, dtype: object) -> None:
        self.dtype = dtype

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.dtype!r})"


class ProxyValue(ProxyArray):
    """Stands for an initial value when an object is made."""


class Algorithm:
    """An algorithm with its settings. Any number of threads can call it."""

    def __init__(self, name: str, settings: dict[str, IntEnum]) -> None:
        self._name, self._settings = name, settings

    def __call__(self, *, temp_storage: object = ..., **arguments: Any) -> int:
        """Runs it, unless `temp_storage` is None. It gives the size of that, which it never uses."""
        if temp_storage is not None:
            for given in _LEVELS.keys() & arguments.keys():
                arguments[_LEVELS[given]] = arguments.pop(given)[0]
            _ALGORITHMS[self._name](**self._settings, **arguments)
        return 1

    def serialize(self) -> bytes:
        """The bytes from which `deserialize` makes the same object, in this or a later version."""
        import json

        settings = {name: value.name for name, value in self._settings.items()}
        stored = {"format": _FORMAT, "version": _VERSION, "name": self._name, "settings": settings}
        return json.dumps(stored).encode()

    def __repr__(self) -> str:
        settings = "".join(f" {name}={value.name}" for name, value in self._settings.items())
        return f"<warpiter.{self._name}{settings}>"


def serialize(algorithm: Algorithm) -> bytes:
    """The bytes from which `deserialize` makes the same object, in this or a later version."""
    if not isinstance(algorithm, Algorithm):
        raise TypeError(f"expected what a make_ function gives, not {type(algorithm).__name__}")
    return algorithm.serialize()


def deserialize(blob: bytes) -> Algorithm:
    """The object that `serialize` was given."""
    import json

    try:
        stored = json.loads(bytes(memoryview(blob)))
        if stored["format"] == _FORMAT and stored["version"] != _VERSION:
            raise ValueError(f"they have version {stored['version']}, and {_VERSION} is known")
        if stored["format"] != _FORMAT or stored["name"] not in _ALGORITHMS:
            raise ValueError("they name no algorithm")
        settings = {name: _SETTINGS[name][value] for name, value in stored["settings"].items()}
    except (AttributeError, KeyError, RecursionError, TypeError, ValueError) as error:
        raise ValueError(f"these bytes are not from `serialize`: {error}") from error
    return Algorithm(stored["name"], settings)


def _maker(algorithm: Callable[..., None]) -> Callable[..., Algorithm]:
    name = algorithm.__name__
    _ALGORITHMS[name] = algorithm

    def make(*, compute_capability: object = None, **arguments: Any) -> Algorithm:
        for given in arguments:
            if _LEVELS.get(given, given) not in algorithm.__annotations__:
                raise TypeError(f"make_{name}() got an unexpected keyword argument {given!r}")
        kept = _SETTINGS.keys() & arguments.keys()
        return Algorithm(name, {own: _SETTINGS[own](arguments[own]) for own in kept})

    make.__name__ = make.__qualname__ = f"make_{name}"
    make.__doc__ = f"An object that runs `{name}`. It keeps any `order` or `determinism`."
    return make


make_binary_transform = _maker(folds.binary_transform)
make_exclusive_scan = _maker(folds.exclusive_scan)
make_histogram_even = _maker(folds.histogram_even)
make_inclusive_scan = _maker(folds.inclusive_scan)
make_lower_bound = _maker(sorted_inputs.lower_bound)
make_merge_sort = _maker(sorts.merge_sort)
make_radix_sort = _maker(sorts.radix_sort)
make_reduce_into = _maker(folds.reduce_into)
make_segmented_reduce = _maker(folds.segmented_reduce)
make_segmented_sort = _maker(sorts.segmented_sort)
make_select = _maker(selections.select)
make_three_way_partition = _maker(selections.three_way_partition)
make_unary_transform = _maker(folds.unary_transform)
make_unique_by_key = _maker(selections.unique_by_key)
make_upper_bound = _maker(sorted_inputs.upper_bound)


def clear_all_caches() -> None:
    """Forgets the translations of ops. The driver keeps the kernels."""
    from .. import _translate

    _translate.forget()


def pch_cache_dir() -> None:
    """There are no precompiled headers, and so there is no folder of them."""


def clear_pch_cache() -> int:
    """The number of precompiled headers that are deleted, of which there are none."""
    return 0
