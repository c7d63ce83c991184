"""The number types."""

from _qdc import scalar_type as _named

u1 = uint1 = _named("u1")
i8 = int8 = _named("i8")
i16 = int16 = _named("i16")
i32 = int32 = _named("i32")
i64 = int64 = _named("i64")
u8 = uint8 = _named("u8")
u16 = uint16 = _named("u16")
u32 = uint32 = _named("u32")
u64 = uint64 = _named("u64")
f16 = float16 = _named("f16")
f32 = float32 = _named("f32")
f64 = float64 = _named("f64")
