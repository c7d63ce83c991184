//! NumPy's file format, through npyz.

use std::io;

use npyz::{DType, NpyFile, NpyHeader, Order, TypeChar, WriteOptions, WriterBuilder};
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

const MAGIC: &[u8] = b"\x93NUMPY";
const TRUNCATED: &str = "it is shorter than its header says";

/// Refuses what npyz would explain badly. Its time is also exponential in the nesting of a header.
fn check_header(file: &[u8]) -> Result<(), &'static str> {
    let (size, rest) = match file.strip_prefix(MAGIC) {
        Some(&[1, _, a, b, ref rest @ ..]) => (u32::from_le_bytes([a, b, 0, 0]), rest),
        Some(&[2 | 3, _, a, b, c, d, ref rest @ ..]) => (u32::from_le_bytes([a, b, c, d]), rest),
        Some([0 | 4.., ..]) => return Err("its format version is not 1, 2 or 3"),
        Some(_) => return Err(TRUNCATED),
        None if file.starts_with(b"PK") => return Err("it is an .npz archive; save the one array with `numpy.save`"),
        None => return Err("it does not start as `numpy.save` starts a file"),
    };
    let header = String::from_utf8_lossy(rest.get(..size as usize).ok_or(TRUNCATED)?);
    match header.matches(['{', '[', '(']).count() {
        _ if header.contains("'descr': [") => Err("it holds records; save each member as an array of its own"),
        _ if header.contains("'|O'") => Err("it holds Python objects"),
        // The dict and the shape.
        2 => Ok(()),
        _ => Err("its header is damaged"),
    }
}

/// Takes either byte order, and either order of axes. Like `numpy.load`, it reads the first array of several.
pub fn decode(mut file: &[u8]) -> io::Result<Tensor> {
    check_header(file).map_err(io::Error::other)?;
    let npy = NpyFile::with_header(NpyHeader::from_reader(&mut file)?, file);
    let dtype = npy.dtype();
    let is_dtype = |&scalar: &Scalar| matches!(&dtype, DType::Plain(plain) if plain.type_char() == kind(scalar) && plain.num_bytes() == Some(scalar.bytes()));
    let scalar = Scalar::ALL.iter().copied().find(is_dtype);
    let scalar = scalar.ok_or_else(|| io::Error::other(format!("no kernel takes its dtype, {}", dtype.descr())))?;
    let size = npy.shape().iter().try_fold(scalar.bytes() as u64, |size, &extent| size.checked_mul(extent));
    if size.is_none_or(|size| size > file.len() as u64) {
        return Err(io::Error::other(TRUNCATED));
    }
    let shape: Vec<_> = npy.shape().iter().map(|&extent| extent as usize).collect();
    let strides = (npy.order() == Order::Fortran).then(|| npy.strides().to_vec());
    let mut bytes: Vec<u8> = match scalar {
        // NumPy takes any byte but zero as true, and npyz does not.
        Scalar::U1 => file[..shape.iter().product()].iter().map(|&byte| byte.min(1)).collect(),
        _ => with_type!(scalar, T => bytemuck::cast_slice(&npy.into_vec::<T>()?).to_vec()),
    };
    if let Some(strides) = strides {
        let stored = |position| &bytes[stored_at(position, &shape, &strides) * scalar.bytes()..][..scalar.bytes()];
        bytes = (0..bytes.len() / scalar.bytes()).flat_map(stored).copied().collect();
    }
    Ok(Tensor::from_bytes(scalar, shape, &bytes))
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
