//! NumPy's file format, through npyz.

use std::io;

use npyz::{DType, NpyFile, Order, TypeChar, WriteOptions, WriterBuilder};
use qdc_bundle::Scalar;

use super::tensor::Tensor;

/// Evaluates `$body` with `$T` as the Rust type for `$scalar`.
macro_rules! with_type {
    ($scalar:expr, $T:ident => $body:expr) => {
        with_type!($scalar, $T, $body, U1 bool, I8 i8, I16 i16, I32 i32, I64 i64, U8 u8, U16 u16, U32 u32, U64 u64, F16 half::f16, F32 f32, F64 f64)
    };
    ($scalar:expr, $T:ident, $body:expr, $($variant:ident $ty:ty),*) => {
        match $scalar {
            $(Scalar::$variant => {
                type $T = $ty;
                $body
            })*
        }
    };
}

fn kind(scalar: Scalar) -> TypeChar {
    match scalar {
        Scalar::U1 => TypeChar::Bool,
        _ if scalar.is_float() => TypeChar::Float,
        _ if scalar.is_signed() => TypeChar::Int,
        _ => TypeChar::Uint,
    }
}

/// Takes either byte order, and either order of axes.
pub fn decode(file: &[u8]) -> io::Result<Tensor> {
    let npy = NpyFile::new(file)?;
    let dtype = npy.dtype();
    let is_dtype = |&scalar: &Scalar| matches!(&dtype, DType::Plain(plain) if plain.type_char() == kind(scalar) && plain.num_bytes() == Some(scalar.bytes()));
    let scalar = Scalar::ALL.iter().copied().find(is_dtype);
    let scalar = scalar.ok_or_else(|| io::Error::other(format!("no kernel takes its dtype, {}", dtype.descr())))?;
    let size = npy.shape().iter().try_fold(scalar.bytes() as u64, |size, &extent| size.checked_mul(extent));
    if size.is_none_or(|size| size > file.len() as u64) {
        return Err(io::Error::other("it is shorter than its header says"));
    }
    let shape: Vec<_> = npy.shape().iter().map(|&extent| extent as usize).collect();
    let strides = (npy.order() == Order::Fortran).then(|| npy.strides().to_vec());
    with_type!(scalar, T => {
        let mut values = npy.into_vec::<T>()?;
        if let Some(strides) = strides {
            values = (0..values.len()).map(|position| values[stored_at(position, &shape, &strides)]).collect();
        }
        Ok(Tensor::from_bytes(scalar, shape, bytemuck::cast_slice(&values)))
    })
}

/// Where a file with these strides has the scalar that is at `position` in row-major order.
fn stored_at(position: usize, shape: &[usize], strides: &[u64]) -> usize {
    let step = |(outer, offset), (&extent, &stride)| (outer / extent, offset + outer % extent * stride as usize);
    shape.iter().zip(strides).rfold((position, 0), step).1
}

pub fn encode(tensor: &Tensor) -> Vec<u8> {
    let shape: Vec<_> = tensor.shape.iter().map(|&extent| extent as u64).collect();
    let mut file = Vec::new();
    let written = with_type!(tensor.scalar, T => {
        WriteOptions::<T>::new().default_dtype().shape(&shape).writer(&mut file).begin_nd().and_then(|mut writer| {
            writer.extend(bytemuck::checked::cast_slice::<u8, T>(tensor.bytes()).iter().copied())?;
            writer.finish()
        })
    });
    written.expect("memory takes any array");
    file
}
