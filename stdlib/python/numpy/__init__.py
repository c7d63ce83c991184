"""A little of NumPy: its scalars, and small constant arrays.

Invariant: what is here has NumPy 2's types, shapes, rounding and aliasing, and what is missing is refused by name.
Sums and elementary functions may differ from NumPy's in their last bits, as NumPy's do between machines.
"""

from math import e as e
from math import inf as inf
from math import nan as nan
from math import pi as pi

from ._array import ndarray as ndarray
from ._creation import *
from ._functions import *
from ._types import *

newaxis = None


def __getattr__(name: str):
    raise NotImplementedError(f"qdc does not support `numpy.{name}`", f"give the value with `-D numpy.{name}=EXPR`")
