"""The built-in operators."""

from enum import IntEnum


class OpKind(IntEnum):
    """A built-in op. DIVIDES and MODULUS truncate, as in C++."""

    PLUS = 0
    MINUS = 1
    MULTIPLIES = 2
    DIVIDES = 3
    MODULUS = 4
    MINIMUM = 5
    MAXIMUM = 6
    BIT_AND = 7
    BIT_OR = 8
    BIT_XOR = 9
    LOGICAL_AND = 10
    LOGICAL_OR = 11
    EQUAL_TO = 12
    NOT_EQUAL_TO = 13
    LESS = 14
    LESS_EQUAL = 15
    GREATER = 16
    GREATER_EQUAL = 17
    IDENTITY = 18
    NEGATE = 19
    BIT_NOT = 20
    LOGICAL_NOT = 21


class SortOrder(IntEnum):
    """Which way a radix sort goes. Equal keys keep their order either way."""

    ASCENDING = 0
    DESCENDING = 1


class Determinism(IntEnum):
    """How far a reduction's float bits must repeat. They always do from run to run."""

    NOT_GUARANTEED = 0
    RUN_TO_RUN = 1
    GPU_TO_GPU = 2


class TranslationError(TypeError):
    """A function has something that an op cannot."""

    __module__ = "warpiter"
