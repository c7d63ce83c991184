"""NumPy's scalar types, and how they combine.

Invariant: a scalar extends the Python number that it equals, so a kernel takes it as it would that literal.
"""

import _qdc

from ._arithmetic import Arithmetic

__all__ = [
    "bool_", "double", "dtype", "finfo", "float32", "float64", "floating", "generic", "iinfo", "int8", "int16", "int32",
    "int64", "int_", "integer", "single", "uint8", "uint16", "uint32", "uint64",
]  # fmt: skip


def refuse(feature: str):
    raise NotImplementedError(f"qdc does not support {feature}")


class generic(Arithmetic):
    shape, ndim, size = (), 0, 1

    def __new__(cls, value=0):
        if isinstance(value, (list, tuple)) or getattr(value, "ndim", 0):
            from ._creation import array

            return array(value, cls)
        return _qdc.allocate(cls, cls._cast(value) if isinstance(value, Arithmetic) else cls._accept(value))

    @classmethod
    def _accept(cls, value):
        """Converts a number of Python's own."""
        return cls._cast(value)

    @property
    def dtype(self) -> "dtype":
        return dtype(type(self))

    def item(self):
        return _qdc.plain(self)

    tolist = _as_key = item

    def astype(self, kind) -> "generic":
        return dtype(kind).type(self)

    def __round__(self, ndigits: int | None = None):
        return round(self.item()) if ndigits is None else refuse("rounding a NumPy scalar to some digits")

    def __format__(self, spec: str) -> str:
        return format(self.item(), spec)

    def __str__(self) -> str:
        return str(self.item())

    def __repr__(self) -> str:
        return f"np.{self!s}_" if self._kind == "b" else f"np.{type(self).__name__}({self!s})"


class bool_(generic):
    _kind, _bits, _cast = "b", 8, bool


class integer(generic):
    @classmethod
    def _cast(cls, value) -> int:
        _qdc.require_known(value, "a NumPy integer")
        least = -(1 << cls._bits - 1) if cls._kind == "i" else 0
        wrapped = (int(value) - least) % (1 << cls._bits) + least
        if wrapped != int(value) and type(_qdc.plain(value)) is float:
            raise ValueError(f"{value} does not fit in `{cls.__name__}`")
        return wrapped

    @classmethod
    def _accept(cls, value) -> int:
        if cls._cast(value) != int(value):
            raise ValueError(f"{value} does not fit in `{cls.__name__}`")
        return int(value)


def _integer(name: str, bits: int) -> type:
    return type(f"{name}{bits}", (integer,), {"_kind": name[0], "_bits": bits})


int8, int16, int32, int64 = [_integer("int", bits) for bits in (8, 16, 32, 64)]
uint8, uint16, uint32, uint64 = [_integer("uint", bits) for bits in (8, 16, 32, 64)]


class floating(generic):
    _kind = "f"


class float32(floating):
    _bits, _cast = 32, _qdc.to_f32

    def __str__(self) -> str:
        candidates = [float(format(self, f".{places}e")) for places in range(9)]
        return str(next((real for real in candidates if _qdc.to_f32(real) == self.item()), self.item()))


class float64(floating, float):
    _bits, _cast = 64, _qdc.real


double, single, int_ = float64, float32, int64
_TYPES = (bool_, int8, uint8, int16, uint16, int32, uint32, int64, uint64, float32, float64)
PYTHON_TYPES = {bool: bool_, int: int64, float: float64}


class dtype:
    def __init__(self, kind) -> None:
        self.type = _find(kind) or refuse(f"the NumPy type {kind!r}")
        self.name, self.kind, self.itemsize = self.type.__name__.rstrip("_"), self.type._kind, self.type._bits // 8

    def __eq__(self, other) -> bool:
        return self.type is _find(other)

    def __str__(self) -> str:
        return self.name


def _find(kind):
    if isinstance(kind, str):
        spelt = [it for it in _TYPES if kind in (it.__name__, f"{it._kind}{it._bits // 8}")]
        return spelt[0] if spelt else {"bool": bool_, "int": int64, "float": float64}.get(kind)
    return kind.type if isinstance(kind, dtype) else kind if kind in _TYPES else PYTHON_TYPES.get(kind)


def _holds(wide: type, narrow: type) -> bool:
    if narrow is bool_ or wide is float64:
        return True
    if wide._kind == narrow._kind:
        return wide._bits >= narrow._bits
    return narrow._kind + wide._kind in ("ui", "uf", "if") and wide._bits > narrow._bits


def promote(kinds: list) -> type:
    """The first type that holds all of these."""
    if all(kind is kinds[0] for kind in kinds):
        return kinds[0] if kinds else float64
    return next(wide for wide in _TYPES if all(_holds(wide, kind) for kind in kinds))


class finfo:
    def __init__(self, kind) -> None:
        kind = dtype(kind).type
        self.nmant, self.maxexp = {float32: (23, 128), float64: (52, 1024)}[kind]
        self.bits, self.eps = kind._bits, kind(2.0**-self.nmant)
        self.max = kind(2.0 ** (self.maxexp - 1) * (2 - 2.0**-self.nmant))
        self.min = -self.max
        self.tiny = self.smallest_normal = kind(2.0 ** (2 - self.maxexp))
        self.smallest_subnormal = self.tiny * self.eps


class iinfo:
    def __init__(self, kind) -> None:
        kind = dtype(kind).type
        self.bits, self.min = kind._bits, {"i": -(1 << kind._bits - 1), "u": 0}[kind._kind]
        self.max = self.min + (1 << self.bits) - 1
