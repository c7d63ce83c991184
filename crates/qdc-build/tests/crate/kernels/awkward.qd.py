"""Names and docstrings that are not fit to be Rust as they stand."""

from dataclasses import dataclass

import quadrants as qd

Odd = qd.types.struct(**dict.fromkeys(["type", "type_", "Self", "_", "größe"], qd.i32))


@dataclass
class Kernels:
    unused: qd.types.NDArray[qd.f32, 1]


@dataclass
class Result:
    fn: qd.i32


odd = Odd.field(shape=2)
entry0 = qd.field(qd.i32, shape=())
clone = qd.field(qd.i32, shape=())


@qd.kernel
def load(args: qd.i32, results: qd.i32, Ok: qd.i32, crate: qd.i32, _: qd.i32) -> qd.i32:
    r"""Reads x[i] and <b>, and ends */ no comment.

        panic!("an indented block is no test");

    ```
    panic!("nor is a fenced one");
    ```
    """
    return (((args * 10 + results) * 10 + Ok) * 10 + crate) * 10 + _


@qd.kernel
def match(kernels: Kernels, result: Result, i32: Odd) -> Odd:
    "A NUL \0, a return \r compile_error!(), and text that runs \u202e backwards"
    odd[1] = i32
    entry0[None] = result.fn
    return i32


@qd.kernel
def into(α: qd.i32, a: qd.i32):
    clone[None] = α - a
