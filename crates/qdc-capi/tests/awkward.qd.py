"""Names and docstrings that are not fit to be C or C++ as they stand."""

from dataclasses import dataclass

import quadrants as qd

NAMES = ["class", "int", "I", "errno", "NULL", "INT32_MAX", "size_t", "__LINE__", "_Bool", "qdc_arg", "QDC_OK"]
NAMES += ["awkward_Odd", "linux", "größe", "delta_t"]

Odd = qd.types.struct(**dict.fromkeys(NAMES, qd.i32))


@dataclass
class Nothing:
    unused: qd.types.NDArray[qd.f32, 1]


fields = Odd.field(shape=2)
entries = qd.field(qd.i32, shape=())


@qd.kernel
def module_load(self_: qd.i32, args: qd.i32, result: qd.i32, results: qd.i32, qdc_call: qd.i32) -> qd.i32:
    r"""Ends */ a comment, /* starts one, /*/ does both, and joins lines: *\
    / with a backslash, or with a trigraph: *??/
    / and so on */
    #error It escaped.
    """
    return self_ + args + result + results + qdc_call


@qd.kernel
def module(new: qd.i32, new_: qd.i32, int32_t: qd.i32, awkward_module: qd.i32, double: qd.i32) -> qd.i32:
    "A NUL \0, a return *\\\r/, and text that runs \u202e backwards /"
    return (((new * 10 + new_) * 10 + int32_t) * 10 + awkward_module) * 10 + double


@qd.kernel
def größe(odd: Odd, nothing: Nothing) -> Odd:
    fields[1] = odd
    return odd
