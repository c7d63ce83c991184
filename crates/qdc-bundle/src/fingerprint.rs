//! Tells whether bindings that were generated from one bundle also fit another.
//!
//! Invariant: programs are compiled with fingerprints in them, so that of a signature never changes.

use std::fmt::Write;

use crate::{Element, ParamKind, Returns, Signature};

impl Signature {
    /// A checksum of what a caller depends on: the order, names and types of the arguments and results.
    ///
    /// It leaves out which arrays are written, which every call checks, since a variant of a kernel may differ in that.
    pub fn fingerprint(&self) -> u32 {
        let mut text = String::new();
        let mut add = |name: &str, Element { scalar, shape }: &Element, axes: String| {
            let shape: String = shape.iter().map(|extent| format!("x{extent}")).collect();
            _ = write!(text, "{name}:{scalar}{shape}{axes};");
        };
        for param in &self.params {
            match param.kind {
                ParamKind::Value => add(&param.name, &param.element, String::new()),
                ParamKind::Array { rank, .. } => add(&param.name, &param.element, format!("[{rank}]")),
            }
        }
        let names = if let Returns::Struct(names, _) = &self.returns { &names[..] } else { &[] };
        for (position, element) in self.returns.elements().iter().enumerate() {
            add(&format!("->{}", names.get(position).map_or("", String::as_str)), element, String::new());
        }
        crc32fast::hash(text.as_bytes())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Param, Scalar};

    #[test]
    fn the_text_that_is_summed_never_changes() {
        let matrix = Element { scalar: Scalar::F32, shape: vec![2, 3] };
        let params = vec![
            Param { name: "a".into(), element: Scalar::U1.into(), kind: ParamKind::Value },
            Param { name: "b.c".into(), element: matrix, kind: ParamKind::Array { rank: 1, written: true } },
        ];
        let returns = Returns::Struct(vec!["d".into()], vec![Scalar::I64.into()]);
        let signature = Signature { name: "f".into(), doc: String::new(), declared: Vec::new(), params, returns };
        assert_eq!(signature.fingerprint(), crc32fast::hash(b"a:u1;b.c:f32x2x3[1];->d:i64;"));
    }
}
