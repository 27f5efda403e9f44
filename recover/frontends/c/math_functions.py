"""The functions of C's library that a statement may call: they only compute a value."""

_UNARY = [
    "acos", "acosh", "asin", "asinh", "atan", "atanh", "cbrt", "ceil", "cos", "cosh", "erf", "erfc",
    "exp", "exp2", "expm1", "fabs", "floor", "log", "log10", "log1p", "log2", "logb", "nearbyint",
    "rint", "round", "sin", "sinh", "sqrt", "tan", "tanh", "tgamma", "trunc",
]  # fmt: skip
_BINARY = [
    "atan2", "copysign", "fdim", "fmax", "fmin", "fmod", "hypot", "nextafter", "pow", "remainder",
]  # fmt: skip


def _signatures() -> dict[str, tuple[str, ...]]:
    table: dict[str, tuple[str, ...]] = {
        "abs": ("int",) * 2, "labs": ("long",) * 2, "llabs": ("long long",) * 2,
    }  # fmt: skip
    for suffix, real in (("", "double"), ("f", "float"), ("l", "long double")):
        table |= {name + suffix: (real,) * 2 for name in _UNARY}
        table |= {name + suffix: (real,) * 3 for name in _BINARY}
        table |= {name + suffix: (real, real, "int") for name in ("ldexp", "scalbn")}
        table |= {name + suffix: ("long", real) for name in ("lrint", "lround")}
        table[f"fma{suffix}"] = (real,) * 4
    return table


SIGNATURES = _signatures()
"""The type of each function's result, then those of its arguments."""

INFINITIES = {
    "__builtin_inff": "float", "__builtin_huge_valf": "float",
    "__builtin_inf": "double", "__builtin_huge_val": "double",
}  # fmt: skip
"""What `INFINITY` and `HUGE_VAL` expand to."""

GENERATED = ("min", "max", "floord", "ceild")
"""Functions that loop generators use and that Clan knows, for files that do not have them."""

IS_NAN, IS_INFINITE, NAN = "__builtin_isnan", "__builtin_isinf_sign", "__builtin_nanf"
"""What `isnan`, `isinf` and `NAN` expand to."""

PURE = frozenset([*SIGNATURES, *INFINITIES, *GENERATED, IS_NAN, IS_INFINITE, NAN])
