"""Structs: items with named fields."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, ClassVar, TypeGuard


class Struct:
    """One item of a struct type, on the host. It is an initial value, or a value that an op uses."""

    __slots__ = ("_item",)
    #: NumPy's type for an array of them.
    dtype: ClassVar[Any]
    shape = ()
    _classes: ClassVar[dict[str, type[Struct]]]

    def __init__(self, *values: object, **named: object) -> None:
        import numpy

        names = self.dtype.names
        if len(values) == 1 and isinstance(whole := values[0], Mapping):
            values, named = (), {**whole}
        if len(values) + len(named) != len(names) or named.keys() != set(names[len(values) :]):
            raise TypeError(f"{type(self).__name__} has the fields {', '.join(names)}")
        self._item = numpy.zeros((), self.dtype)
        for name, value in (dict(zip(names, values, strict=False)) | named).items():
            if name in self._classes and isinstance(value, tuple | Mapping):
                inner = self._classes[name]
                value = inner(value) if isinstance(value, Mapping) else inner(*value)
            self._item[name] = value._item if isinstance(value, Struct) else value

    @property
    def __array_interface__(self) -> object:
        return self._item.__array_interface__

    def __getitem__(self, field: int | str) -> Any:
        name = field if isinstance(field, str) else self.dtype.names[field]
        value = self._item[name][()]
        return self._classes[name](*value) if name in self._classes else value

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and bool(self._item == other._item)

    def __hash__(self) -> int:
        return hash(self._item.item())

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={self[name]}" for name in self.dtype.names)
        return f"{type(self).__name__}({fields})"


def is_struct_class(value: object) -> TypeGuard[type[Struct]]:
    """Whether `gpu_struct` has made it."""
    return isinstance(value, type) and issubclass(value, Struct)


def gpu_struct(field_dict: Any, name: str = "AnonymousStruct") -> Any:
    """A struct type, from an annotated class, a dict of fields or a structured dtype.

    A field is a type of number, another struct, or what makes one. The class has the `dtype` of its
    arrays, in which the fields are aligned as in C unless a dtype has said where they are.
    """
    import inspect

    import numpy

    if is_struct_class(field_dict):
        return field_dict
    if isinstance(field_dict, type):
        name, field_dict = field_dict.__name__, inspect.get_annotations(field_dict, eval_str=True)
    dtype = field_dict if isinstance(field_dict, numpy.dtype) else None
    fields = {own: field_dict[own] for own in (field_dict if dtype is None else dtype.names or ())}
    if not fields:
        raise TypeError("a struct needs a field")
    for own in fields:
        if not own.isidentifier() or hasattr(Struct, own) or own in ("dtype", "_classes"):
            raise ValueError(f"{own!r} cannot be the name of a field")
    classes = {
        own: gpu_struct(kind, own)
        for own, kind in fields.items()
        if isinstance(kind, Mapping) or is_struct_class(kind) or getattr(kind, "names", None)
    }
    if dtype is None:
        kinds = [(own, classes[own].dtype if own in classes else fields[own]) for own in fields]
        dtype = numpy.dtype(kinds, align=True)

    def reader(own: str) -> property:
        return property(lambda self: self[own])

    members = {"__slots__": (), "dtype": dtype, "_classes": classes}
    return type(name, (Struct,), members | {own: reader(own) for own in fields})
