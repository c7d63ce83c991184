//! The struct that stands for a loaded bundle, and the functions that load and free it.
//!
//! Invariant: after a load, the struct is either all zeros or has every entry and field, with the header's types.

use super::Header;
use super::text::{comment, identifiers, literal};
use crate::interface::FieldTree;

/// What follows the struct's name, in each name that is declared here.
pub const SUFFIXES: [&str; 8] = ["", "_free", "_bind", "_load", "_load_memory", "_load_embedded", "_bytes", "_size"];

impl Header<'_> {
    pub(super) fn module(&mut self) -> String {
        let interface = self.interface;
        let (mut members, mut bindings) = (String::new(), Vec::new());
        if !interface.fields.is_empty() {
            members += &self.fields(&interface.fields, &["fields"], &mut bindings);
        }
        if !interface.functions.is_empty() {
            members += &format!("    const qdc_entry *entries[{}];\n", interface.entries().count());
        }
        for (position, function) in interface.entries().enumerate() {
            let (name, fingerprint) = (literal(&function.signature.name), function.signature.fingerprint());
            bindings
                .push(format!("qdc_bind_entry(self->module, {name}, {fingerprint:#010x}, &self->entries[{position}])"));
        }
        let bindings: String = bindings.iter().map(|call| format!("    if (!status) status = {call};\n")).collect();
        let extents =
            interface.index.extents().map(|it| format!("\nIts extent `{}` is {} by default.", it.name, it.default));
        let about = comment(&format!("The bundle, loaded on one device.{}", extents.collect::<String>()));
        let module = &self.module;
        format!(
            "{about}typedef struct {module} {{
    qdc_module *module;
{members}}} {module};

/** Frees the module and its fields. It does nothing after a load that failed, or a second time. */
static inline void {module}_free({module} *self) {{
    if (!self) return;
    qdc_module_free(self->module);
    memset(self, 0, sizeof *self);
}}

/* Ends a load that has had `status` so far. */
static inline qdc_status {module}_bind({module} *self, qdc_status status) {{
{bindings}    if (status) {module}_free(self);
    return status;
}}

/** Loads a bundle that has at least this header's entries and fields. `options` may be NULL. */
static inline qdc_status {module}_load({module} *self, const char *path, const qdc_options *options) {{
    return {module}_bind(self, qdc_module_load(self ? &self->module : NULL, path, options));
}}

static inline qdc_status {module}_load_memory({module} *self, const void *bytes, size_t size,
        const qdc_options *options) {{
    return {module}_bind(self, qdc_module_load_memory(self ? &self->module : NULL, bytes, size, options));
}}

#ifdef __cplusplus
extern \"C\" {{
#endif
extern const unsigned char {module}_bytes[];
extern const size_t {module}_size;
#ifdef __cplusplus
}}
#endif

/** Loads the bundle from the program itself, where CMake's qdc_add_bundle puts it if given EMBED. */
static inline qdc_status {module}_load_embedded({module} *self, const qdc_options *options) {{
    return {module}_load_memory(self, {module}_bytes, {module}_size, options);
}}

"
        )
    }

    /// The member at the end of `path`, which holds `trees`. The calls that find them are added to `bindings`.
    fn fields(&mut self, trees: &[FieldTree], path: &[&str], bindings: &mut Vec<String>) -> String {
        let indent = "    ".repeat(path.len());
        let mut members = String::new();
        for (tree, name) in trees.iter().zip(identifiers(trees.iter().map(FieldTree::name), &self.globals)) {
            let path = [path, &[&name]].concat();
            match tree {
                FieldTree::Struct(_, inner) => members += &self.fields(inner, &path, bindings),
                FieldTree::Field(_, field) => {
                    let ty = self.types.array(&field.element, field.shape.len() as u8);
                    members += &format!("{indent}    {ty} {name};\n");
                    bindings.push(format!(
                        "{ty}_bind(&self->{}, self->module, {})",
                        path.join("."),
                        literal(&field.name)
                    ));
                }
            }
        }
        format!("{indent}struct {{\n{members}{indent}}} {};\n", path[path.len() - 1])
    }
}
