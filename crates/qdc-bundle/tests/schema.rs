//! The stored types are those that `fixtures/bundles` has for this format version.

use std::fs;

use qdc_bundle::*;
use serde_reflection::{ContainerFormat, Format, Named, Tracer, TracerConfig, VariantFormat};

fn list(formats: &[Format]) -> String {
    formats.iter().map(text).collect::<Vec<_>>().join(", ")
}

fn members(members: &[Named<Format>]) -> String {
    members.iter().map(|it| format!("{}: {}", it.name, text(&it.value))).collect::<Vec<_>>().join(", ")
}

fn text(format: &Format) -> String {
    match format {
        Format::TypeName(name) => name.clone(),
        Format::Option(inner) => format!("Option<{}>", text(inner)),
        Format::Seq(item) => format!("Vec<{}>", text(item)),
        Format::Map { key, value } => format!("Map<{}, {}>", text(key), text(value)),
        Format::Tuple(items) => format!("({})", list(items)),
        Format::TupleArray { content, size } => format!("[{}; {size}]", text(content)),
        scalar => format!("{scalar:?}").to_lowercase(),
    }
}

/// A line for each struct, and for each variant with its number.
fn schema() -> String {
    let mut tracer = Tracer::new(TracerConfig::default());
    macro_rules! trace {
        ($($ty:ty),*) => { $(tracer.trace_simple_type::<$ty>().unwrap();)* };
    }
    // Tracing visits every variant only of the enums that it starts from, and fails if one is missing here.
    trace!(Scalar, Operation, Stack, Operand, Step, Formula, TaskKind, Piece, ParamKind, Returns, Member);
    trace!(Family, Feature, VectorLevel, Result<Plan, String>, Target, Index);
    let mut schema = String::new();
    for (name, container) in tracer.registry().unwrap() {
        match container {
            ContainerFormat::Struct(own) => schema += &format!("{name}({})\n", members(&own)),
            ContainerFormat::Enum(variants) => variants.iter().for_each(|(number, variant)| {
                let contents = match &variant.value {
                    VariantFormat::NewType(format) => text(format),
                    VariantFormat::Tuple(formats) => list(formats),
                    VariantFormat::Struct(own) => members(own),
                    VariantFormat::Unit | VariantFormat::Variable(_) => String::new(),
                };
                schema += &format!("{name} {number}: {}({contents})\n", variant.name);
            }),
            other => schema += &format!("{name} {other:?}\n"),
        }
    }
    schema
}

#[test]
fn the_stored_types_are_as_documented() {
    let path = format!("{}/../../fixtures/bundles/v{FORMAT_VERSION}/schema.txt", env!("CARGO_MANIFEST_DIR"));
    let (actual, documented) = (schema(), fs::read_to_string(&path).unwrap_or_default());
    let advice = "add a new last variant to the file; any other change needs a new format version";
    assert!(actual.lines().eq(documented.lines()), "{path} differs: {advice}\n---\n{actual}---");
}
