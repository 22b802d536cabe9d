"""Functions of Python's and NumPy's that are no single step. They are translated like any other."""

import math
from collections.abc import Callable
from typing import Any

from .known import origin

#: A number of any of an op's types.
Number = Any


def _sum(items: Number, start: Number = 0) -> Number:
    for item in items:
        start = start + item
    return start


def _prod(items: Number, start: Number = 1) -> Number:
    for item in items:
        start = start * item
    return start


def _gcd(a: Number, b: Number) -> Number:
    while b:
        a, b = b, a % b
    return abs(a)


def _lcm(a: Number, b: Number) -> Number:
    return abs(a // _gcd(a, b) * b)


def _perm(n: Number, k: Number) -> Number:
    product = int(k <= n)
    # After so many factors, the product has wrapped to 0.
    for factor in range(n, int(n) - min(int(k), 66), -1):
        product *= factor
    return product


def _comb(n: Number, k: Number) -> Number:
    count = int(k <= n)
    for done in range(min(int(k), int(n) - int(k), 66)):
        shared = _gcd(count, done + 1)
        count = count // shared * ((int(n) - done) // ((done + 1) // shared))
    return count


def _isqrt(n: Number) -> Number:
    root = min(int(math.sqrt(n)), 4294967295)
    return root - int(root > 0 and root > int(n) // root) + int(root + 1 <= int(n) // (root + 1))


def _ldexp(x: Number, power: Number) -> Number:
    """Each third of the power has a float, and only the last product can be subnormal."""
    power = max(min(int(power), 3000), -3000)
    third = math.trunc(power / 3)
    return float(x) * math.exp2(third) * math.exp2(third) * math.exp2(power - 2 * third)


def _frexp(x: Number) -> Number:
    power = math.floor(math.log2(abs(x))) + 1 if x != 0 and math.isfinite(x) else 0
    size = abs(_ldexp(x, -power))
    power += int(math.isfinite(x) and size >= 1) - int(0 < size < 0.5)
    return _ldexp(x, -power), power


def _modf(x: Number) -> Number:
    fraction = math.fmod(x, 1) if not math.isinf(x) else 0
    return math.copysign(fraction, x), math.copysign(x - fraction, x)


def _remainder(x: Number, y: Number) -> Number:
    """IEEE's, whose quotient is rounded to the nearest integer, or to the even one."""
    size = math.fabs(y)
    rest = math.fabs(math.fmod(x, 2 * size))
    if rest > size - rest:
        rest -= size
        if rest >= size - rest:
            rest -= size
    return rest * math.copysign(1, x)


def _ulp(x: Number) -> Number:
    size = math.fabs(x)
    above = math.nextafter(size, math.inf)
    if math.isinf(above) and math.isfinite(size):
        return size - math.nextafter(size, 0.0)
    return above - size if math.isfinite(size) else size


def _is_close(a: Number, b: Number, *, rel_tol: Number = 1e-9, abs_tol: Number = 0.0) -> Number:
    limit = max(rel_tol * max(math.fabs(a), math.fabs(b)), abs_tol)
    return a == b or (math.isfinite(a) and math.isfinite(b) and abs(float(a) - float(b)) <= limit)


def _is_near(a: Number, b: Number, rtol: Number = 1e-5, atol: Number = 1e-8) -> Number:
    return a == b or (math.isfinite(b) and abs(a / 1 - b) <= atol + rtol * abs(b))


def _clip(a: Number, a_min: Number, a_max: Number) -> Number:
    raised = a_min if a < a_min or math.isnan(a_min) else a
    return a_max if raised > a_max or math.isnan(a_max) else raised


def _sign(x: Number) -> Number:
    """It has the type of `x`, which can be unsigned."""
    zero = x if math.isnan(x) else x * 0 if x * 0 == 0 else 0
    return zero + (x > 0) - (x < 0)


def _log_add_exp(a: Number, b: Number) -> Number:
    return a + 0.6931471805599453 if a == b else max(a, b) + math.log1p(math.exp(-abs(a / 1 - b)))


def _sinc(x: Number) -> Number:
    return math.sin(3.141592653589793 * x) / (3.141592653589793 * x) if x != 0 else 1


def _degrees(x: Number) -> Number:
    return x * 57.29577951308232


def _radians(x: Number) -> Number:
    return x * 0.017453292519943295


def _phase(z: Number) -> Number:
    return math.atan2(z.imag, z.real)


#: By module and name. Those that have a number stand in only for calls with so many arguments.
_STAND_INS: dict[tuple[str, str] | tuple[str, str, int], Callable[..., Number]] = {
    ("builtins", "sum"): _sum,
    ("cmath", "phase"): _phase,
    ("cmath", "polar"): lambda z: (abs(z), _phase(z)),
    ("cmath", "rect"): lambda size, angle: complex(size * math.cos(angle), size * math.sin(angle)),
    ("math", "comb"): _comb,
    ("math", "degrees"): _degrees,
    ("math", "factorial"): lambda n: _perm(n, n),
    ("math", "frexp"): _frexp,
    ("math", "gcd"): lambda a, b: _gcd(int(a), int(b)),
    ("math", "hypot", 3): lambda x, y, z: math.hypot(math.hypot(x, y), z),
    ("math", "isclose"): _is_close,
    ("math", "isqrt"): _isqrt,
    ("math", "lcm"): lambda a, b: _lcm(int(a), int(b)),
    ("math", "ldexp"): _ldexp,
    ("math", "log", 2): lambda x, base: math.log(x) / math.log(base),
    ("math", "modf"): _modf,
    ("math", "perm"): _perm,
    ("math", "prod"): _prod,
    ("math", "radians"): _radians,
    ("math", "remainder"): _remainder,
    ("math", "ulp"): _ulp,
    ("numpy", "angle"): _phase,
    ("numpy", "clip"): _clip,
    ("numpy", "deg2rad"): _radians,
    ("numpy", "degrees"): _degrees,
    ("numpy", "gcd"): _gcd,
    ("numpy", "heaviside"): lambda x, at_zero: (
        at_zero if x == 0 else 0 if x < 0 else 1 if x > 0 else x
    ),
    ("numpy", "isclose"): _is_near,
    ("numpy", "lcm"): _lcm,
    ("numpy", "logaddexp"): _log_add_exp,
    ("numpy", "logical_and"): lambda a, b: (a != 0) & (b != 0),
    ("numpy", "logical_or"): lambda a, b: (a != 0) | (b != 0),
    ("numpy", "logical_xor"): lambda a, b: (a != 0) ^ (b != 0),
    ("numpy", "positive"): lambda x: x,
    ("numpy", "rad2deg"): _degrees,
    ("numpy", "radians"): _radians,
    ("numpy", "sign"): _sign,
    ("numpy", "signbit"): lambda x: math.copysign(1, x) < 0,
    ("numpy", "sinc"): _sinc,
}


def stand_in_for(function: object, count: int) -> Callable[..., Number] | None:
    """The function that does the same with so many arguments, if there is one."""
    module, name = origin(function)
    return _STAND_INS.get((module, name, count)) or _STAND_INS.get((module, name))
