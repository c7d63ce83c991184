"""The `quadrants` package as qdc sees it. `taichi` is another name for it.

Invariant: a public name of Quadrants is either here, with the same meaning, or refused by `__getattr__`.
"""

from _qdc import bit_cast as bit_cast
from _qdc import select as select
from _qdc import static as static

from . import ad as ad
from . import algorithms as algorithms
from . import graph as graph
from . import math as math
from . import types as types
from ._arrays import *
from ._atomics import *
from ._decorators import *
from ._dispatch import perf_dispatch as perf_dispatch
from ._linalg import eig as eig
from ._linalg import make_spd as make_spd
from ._linalg import polar_decompose as polar_decompose
from ._linalg import solve as solve
from ._linalg import svd as svd
from ._linalg import sym_eig as sym_eig
from ._loops import *
from ._matrix import Matrix as Matrix
from ._matrix import Vector as Vector
from ._ops import *
from ._random import randn as randn
from ._random import random as random
from ._refusals import __getattr__ as __getattr__
from ._runtime import *
from ._scalars import *
from ._streams import *
from ._structs import *
from ._trees import *
from .ad import stop_grad as stop_grad
from .graph import GraphStatus as GraphStatus
from .graph import checkpoint as checkpoint
from .graph import do_while as graph_do_while  # noqa: F401
from .graph import parallel as graph_parallel  # noqa: F401
from .graph import parallel_context as graph_parallel_context  # noqa: F401
from .lang import simt as simt
from .lang.simt._tile import Outer as outer  # noqa: F401
from .lang.simt.block import global_thread_idx as global_thread_idx
from .types import Template as Template
from .types import ref as ref
from .types import template as template

__version__ = (1, 3, 3)
