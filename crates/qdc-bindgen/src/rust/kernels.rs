//! `Kernels`, which is a loaded bundle, and the functions that make one.

use super::text::{comment, indented, markdown};
use super::{Archive, Code, fields};

impl Code<'_> {
    /// Loading is safe, as the bundle is a part of the program.
    pub(super) fn loaders(&self, bundle: &str, archive: Option<&Archive>) -> String {
        let entries = self.interface.entries().enumerate();
        let entries = entries.map(|(n, function)| format!("entry{n}: module.entry({:?})?,\n", function.signature.name));
        let fields = self.interface.fields.iter().enumerate();
        let fields = fields.map(|(n, tree)| format!("field{n}: {},\n", self.find_field(tree)));
        let members = indented(&indented(&entries.chain(fields).collect::<String>()));
        let extents = self.interface.index.extents();
        let extents = extents.map(|it| format!("\n- The extent `{}` is {} by default.", it.name, it.default));
        format!(
            "/// Loads the embedded bundle on the best device, with fields of its own.
pub fn load() -> Result<Kernels, ::qdc_loader::Error> {{
    load_with(&::qdc_loader::Options::new())
}}

{}pub fn load_with(options: &::qdc_loader::Options) -> Result<Kernels, ::qdc_loader::Error> {{
{}    // SAFETY: the bundle was built into this program, and is trusted as the rest of it is.
    let module = unsafe {{ ::qdc_loader::Module::from_bytes_with(::core::include_bytes!({bundle:?}), options)? }};
    Ok(Kernels {{
{members}        module,
    }})
}}
",
            comment(&markdown(&format!("As `load`, with choices.\n{}", extents.collect::<String>()))),
            archive.map(linkage).as_deref().map(indented).unwrap_or_default(),
        )
    }

    pub(super) fn kernels(&self) -> String {
        let entries = (0..self.interface.entries().count()).map(|n| format!("    entry{n}: ::qdc_loader::Entry,\n"));
        let trees = self.interface.fields.iter().enumerate();
        let members =
            entries.chain(trees.clone().map(|(n, tree)| format!("    field{n}: {},\n", self.field_type(tree))));
        let accessors = trees.map(|(n, tree)| {
            let (documentation, name, ty) = (fields::documentation(tree), &self.accessors[n], self.field_type(tree));
            format!("{documentation}pub fn {name}(&self) -> &{ty} {{\n    &self.field{n}\n}}\n")
        });
        let methods: Vec<_> = (0..self.methods.len()).map(|n| self.method(n)).chain(accessors).collect();
        format!(
            "/// The bundle's kernels, routines and fields, on one device. A clone refers to the same fields.
#[derive(Clone, Debug)]
pub struct Kernels {{
    module: ::qdc_loader::Module,
{}}}

impl Kernels {{
{}}}

impl ::core::ops::Deref for Kernels {{
    type Target = ::qdc_loader::Module;

    fn deref(&self) -> &Self::Target {{
        &self.module
    }}
}}
",
            members.collect::<String>(),
            indented(&methods.join("\n")),
        )
    }
}

/// Statements that add the archive's functions to `options`.
fn linkage(Archive { file, symbols }: &Archive) -> String {
    let declarations: String = symbols.iter().map(|symbol| format!("    fn {symbol}();\n")).collect();
    let table: String = symbols.iter().map(|symbol| format!("    ({symbol:?}, {symbol}),\n")).collect();
    format!(
        r#"#[link(name = {file:?}, kind = "static", modifiers = "+verbatim")]
unsafe extern "C" {{
{declarations}}}
static LINKED: &[(&::core::primitive::str, unsafe extern "C" fn())] = &[
{table}];
// SAFETY: the archive was made of this bundle's payloads.
let options = &unsafe {{ options.clone().linked(LINKED) }};
"#
    )
}
