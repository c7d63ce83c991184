"""A kernel for each function of the numerics library and each type, for test_math.py."""

import quadrants as qd


def unary(function, dtype):
    @qd.kernel
    def kernel(x: qd.types.NDArray[dtype, 1], out: qd.types.NDArray[dtype, 1]):
        for i in x:
            out[i] = function(x[i])

    return kernel


def binary(function, dtype):
    @qd.kernel
    def kernel(x: qd.types.NDArray[dtype, 1], y: qd.types.NDArray[dtype, 1], out: qd.types.NDArray[dtype, 1]):
        for i in x:
            out[i] = function(x[i], y[i])

    return kernel


def integer(dtype):
    @qd.kernel
    def kernel(x: qd.types.NDArray[dtype, 1], y: qd.types.NDArray[dtype, 1], out: qd.types.NDArray[dtype, 2]):
        for i in x:
            out[0, i] = floor_div(x[i], y[i])
            out[1, i] = floor_mod(x[i], y[i])
            out[2, i] = power(x[i], y[i])

    return kernel


@qd.func
def floor_div(x, y):
    return x // y


@qd.func
def floor_mod(x, y):
    return x % y


@qd.func
def power(x, y):
    return x**y


sin_f32, sin_f64 = unary(qd.sin, qd.f32), unary(qd.sin, qd.f64)
cos_f32, cos_f64 = unary(qd.cos, qd.f32), unary(qd.cos, qd.f64)
tan_f32, tan_f64 = unary(qd.tan, qd.f32), unary(qd.tan, qd.f64)
asin_f32, asin_f64 = unary(qd.asin, qd.f32), unary(qd.asin, qd.f64)
acos_f32, acos_f64 = unary(qd.acos, qd.f32), unary(qd.acos, qd.f64)
tanh_f32, tanh_f64 = unary(qd.tanh, qd.f32), unary(qd.tanh, qd.f64)
exp_f32, exp_f64 = unary(qd.exp, qd.f32), unary(qd.exp, qd.f64)
log_f32, log_f64 = unary(qd.log, qd.f32), unary(qd.log, qd.f64)
log2_f32, log2_f64 = unary(qd.math.log2, qd.f32), unary(qd.math.log2, qd.f64)
sqrt_f32, sqrt_f64 = unary(qd.sqrt, qd.f32), unary(qd.sqrt, qd.f64)
rsqrt_f32, rsqrt_f64 = unary(qd.rsqrt, qd.f32), unary(qd.rsqrt, qd.f64)
floor_f32, floor_f64 = unary(qd.floor, qd.f32), unary(qd.floor, qd.f64)
ceil_f32, ceil_f64 = unary(qd.ceil, qd.f32), unary(qd.ceil, qd.f64)
round_f32, round_f64 = unary(qd.round, qd.f32), unary(qd.round, qd.f64)
atan2_f32, atan2_f64 = binary(qd.atan2, qd.f32), binary(qd.atan2, qd.f64)
pow_f32, pow_f64 = binary(power, qd.f32), binary(power, qd.f64)
rem_f32, rem_f64 = binary(qd.raw_mod, qd.f32), binary(qd.raw_mod, qd.f64)
floor_div_f32, floor_div_f64 = binary(floor_div, qd.f32), binary(floor_div, qd.f64)
floor_mod_f32, floor_mod_f64 = binary(floor_mod, qd.f32), binary(floor_mod, qd.f64)
integer_i8, integer_u8 = integer(qd.i8), integer(qd.u8)
integer_i16, integer_u16 = integer(qd.i16), integer(qd.u16)
integer_i32, integer_u32 = integer(qd.i32), integer(qd.u32)
integer_i64, integer_u64 = integer(qd.i64), integer(qd.u64)
