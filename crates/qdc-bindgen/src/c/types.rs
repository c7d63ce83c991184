//! The types of vectors, matrices and arrays.
//!
//! Invariant: each is a struct that is passed by value, since C converts between pointers with at most a warning. Its
//! name alone decides its definition, so the headers of several bundles can share it, whichever release made them.

use std::collections::HashSet;

use qdc_bundle::{Element, Scalar};

/// The definitions that a header needs, each after those that it uses.
#[derive(Default)]
pub struct Types {
    defined: HashSet<String>,
    pub text: String,
}

impl Types {
    /// The C type of a number, a vector or a matrix.
    pub fn element(&mut self, element: &Element) -> String {
        let number = number(element.scalar);
        let members = match element.shape[..] {
            [length @ ..=4] => ["x", "y", "z", "w"][..length as usize].join(", "),
            [length] => format!("v[{length}]"),
            [rows, columns] => format!("m[{rows}][{columns}]"),
            _ => return number.to_owned(),
        };
        let (name, dtype, rank) = (stem(element), dtype(element), element.shape.len());
        let shape = element.shape.iter().map(u32::to_string).collect::<Vec<_>>().join(", ");
        let definition = format!(
            "typedef struct {name} {{
    {number} {members};
}} {name};
static inline qdc_arg {name}_arg(qdc_kind kind, const {name} *value) {{
    static const size_t shape[] = {{{shape}}};
    const qdc_arg arg = {{kind, {dtype}, {rank}, shape, value}};
    return arg;
}}
"
        );
        self.define(name, &definition)
    }

    /// The C type of an array.
    pub fn array(&mut self, element: &Element, rank: u8) -> String {
        let (name, item, dtype) = (array_name(element, rank), self.element(element), dtype(element));
        let each_axis = |form: fn(u8) -> String| (0..rank).map(form).collect::<String>();
        let (params, extents) = (each_axis(|axis| format!(", size_t n{axis}")), each_axis(|axis| format!(", n{axis}")));
        let zeros = ", 0".repeat(rank.into());

        let element_rank = element.shape.len();
        let shape = (0..rank).map(|axis| format!("n{axis}")).chain(element.shape.iter().map(u32::to_string));
        let shape: Vec<_> = shape.collect();
        let whole_rank = shape.len();
        // C has no empty array.
        let (length, shape) = if shape.is_empty() { (1, "1".to_owned()) } else { (whole_rank, shape.join(", ")) };

        let definition = format!(
            "typedef struct {name} {{
    qdc_kind kind;
    const {item} *data;
    qdc_array *array;
    size_t shape[{length}];
}} {name};
static inline {name} {name}_at(qdc_kind kind, const {item} *data{params}) {{
    const {name} self = {{kind, data, NULL, {{{shape}}}}};
    return self;
}}
#ifdef __cplusplus
extern \"C++\" {{
static inline {name} {name}_of({item} *data{params}) {{
    return {name}_at(QDC_HOST, data{extents});
}}
static inline {name} {name}_of(const {item} *data{params}) {{
    return {name}_at(QDC_HOST_CONST, data{extents});
}}
}}
#else
#define {name}_of(data{extents}) \\
    {name}_at(_Generic((data), {item} *: QDC_HOST, const {item} *: QDC_HOST_CONST), data{extents})
#endif
static inline qdc_status {name}_new({name} *self, const qdc_module *module{params}) {{
    if (!self) return qdc_array_new(NULL, module, {dtype}, 0, NULL, 0);
    *self = {name}_at(QDC_ARRAY, NULL{extents});
    return qdc_array_new(&self->array, module, {dtype}, {whole_rank}, self->shape, {element_rank});
}}
static inline qdc_status {name}_read({name} self, size_t first, size_t count, {item} *elements) {{
    return qdc_array_read(self.array, {dtype}, first, count, elements);
}}
static inline qdc_status {name}_write({name} self, size_t first, size_t count, const {item} *elements) {{
    return qdc_array_write(self.array, {dtype}, first, count, elements);
}}
static inline qdc_status {name}_fill({name} self, {item} element) {{
    return qdc_array_fill(self.array, {dtype}, &element);
}}
static inline qdc_status {name}_bind({name} *self, const qdc_module *module, const char *field) {{
    *self = {name}_at(QDC_ARRAY, NULL{zeros});
    return qdc_bind_field(module, field, {dtype}, {whole_rank}, self->shape, {element_rank}, &self->array);
}}
static inline qdc_arg {name}_arg(const {name} *self) {{
    qdc_arg arg = {{self->kind, {dtype}, {whole_rank}, self->shape, self->data}};
    if (self->kind == QDC_ARRAY) arg.data = self->array;
    return arg;
}}
"
        );
        self.define(name, &definition)
    }

    fn define(&mut self, name: String, definition: &str) -> String {
        if self.defined.insert(name.clone()) {
            let guard = name.to_uppercase() + "_DEFINED";
            self.text += &format!("#ifndef {guard}\n#define {guard}\n{definition}#endif\n\n");
        }
        name
    }
}

pub fn array_name(element: &Element, rank: u8) -> String {
    format!("{}_{rank}d", stem(element))
}

/// A `qdc_arg` for the one element at `pointer`.
pub fn element_arg(element: &Element, kind: &str, pointer: &str) -> String {
    match element.shape[..] {
        [] => format!("{{{kind}, {}, 0, NULL, {pointer}}}", dtype(element)),
        _ => format!("{}_arg({kind}, {pointer})", stem(element)),
    }
}

fn stem(Element { scalar, shape }: &Element) -> String {
    match shape[..] {
        [length] => format!("qdc_vec{length}_{scalar}"),
        [rows, columns] => format!("qdc_mat{rows}x{columns}_{scalar}"),
        _ => format!("qdc_{scalar}"),
    }
}

fn dtype(element: &Element) -> String {
    format!("QDC_{}", element.scalar.name().to_uppercase())
}

fn number(scalar: Scalar) -> &'static str {
    match scalar {
        Scalar::U1 => "bool",
        Scalar::I8 => "int8_t",
        Scalar::I16 => "int16_t",
        Scalar::I32 => "int32_t",
        Scalar::I64 => "int64_t",
        Scalar::U8 => "uint8_t",
        Scalar::U16 => "uint16_t",
        Scalar::U32 => "uint32_t",
        Scalar::U64 => "uint64_t",
        Scalar::F16 => "qdc_f16",
        Scalar::F32 => "float",
        Scalar::F64 => "double",
    }
}
