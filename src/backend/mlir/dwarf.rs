//! Describes a function's stops as MLIR attributes, which become DWARF.
//!
//! Each func is an inlined subroutine. Each set of variables that a stop sees is a lexical block, so a debugger offers
//! just those that have values.
//!
//! Invariant: only the instruction of a stop, and the straight code after it, has a line. So a step never goes back to a
//! test that has been passed.

use std::fmt::Write;

use indexmap::IndexSet;
use itertools::Itertools;
use melior::Context;
use melior::ir::attribute::ArrayAttribute;
use melior::ir::operation::OperationLike;
use melior::ir::{Attribute, AttributeLike, Location};

use crate::backend::by_class;
use crate::ir::{Origin, Scalar, Stop, Variable};

pub struct Dwarf<'c> {
    /// For code that belongs to no statement.
    pub outermost: Location<'c>,
    pub function: Location<'c>,
    pub sites: Vec<Site<'c>>,
}

/// One stop.
pub struct Site<'c> {
    pub location: Location<'c>,
    /// In the same scope, but on no line.
    pub between_lines: Location<'c>,
    pub variables: Vec<Attribute<'c>>,
}

impl<'c> Dwarf<'c> {
    /// The first of `stops` has no caller, and each other comes after its own.
    pub fn new(context: &'c Context, stops: &[Stop]) -> Self {
        let (mut text, kernel) = (Aliases::default(), &stops[0].origin);
        let file = text.file(kernel);
        let unit = text.add(format!(
            "#llvm.di_compile_unit<id = distinct[0]<>, sourceLanguage = DW_LANG_C, file = {file}, producer = \"qdc\", \
             isOptimized = false, emissionKind = Full>"
        ));
        let own = text.subprogram(&unit, kernel, 1);
        let [function, outermost] = [kernel.line, 0].map(|line| text.location(&own, kernel, line, None));

        let (mut callees, mut blocks, mut sites) = (IndexSet::new(), IndexSet::new(), Vec::<Vec<String>>::new());
        for Stop { origin, line, variables, caller } in stops {
            let call = caller.map(|caller| &sites[caller as usize][0]).or((origin != kernel).then_some(&outermost));
            let subprogram = match call {
                Some(_) => text.subprogram(&unit, origin, 2 + callees.insert_full(origin).0),
                None => own.clone(),
            };
            // Blocks that are written alike would be one.
            let (file, number) = (text.file(origin), blocks.insert_full((origin, variables)).0);
            let scope =
                text.add(format!("#llvm.di_lexical_block<scope = {subprogram}, file = {file}, line = {}>", number + 1));
            let mut site = [*line, 0].map(|line| text.location(&scope, origin, line, call)).to_vec();
            site.extend(variables.iter().map(|variable| text.variable(&scope, &file, variable)));
            sites.push(site);
        }

        let mut parsed = text.parse(context, [vec![function, outermost]].iter().chain(&sites)).into_iter().map(|all| {
            Site { location: location(all[0]), between_lines: location(all[1]), variables: all[2..].to_vec() }
        });
        let Site { location: function, between_lines: outermost, .. } = parsed.next().expect("it was put first");
        Self { outermost, function, sites: parsed.collect() }
    }
}

fn location(attribute: Attribute<'_>) -> Location<'_> {
    // SAFETY: it was written as a location, and its context owns it.
    unsafe { Location::from_raw(mlir_sys::mlirLocationFromAttribute(attribute.to_raw())) }
}

/// Attributes as text, each of which may name earlier ones.
#[derive(Default)]
struct Aliases(IndexSet<String>);

impl Aliases {
    fn add(&mut self, attribute: String) -> String {
        format!("#a{}", self.0.insert_full(attribute).0)
    }

    fn file(&mut self, origin: &Origin) -> String {
        self.add(format!("#llvm.di_file<{} in \"\">", quoted(&origin.path)))
    }

    fn subprogram(&mut self, unit: &str, origin: &Origin, id: usize) -> String {
        let (file, name, line) = (self.file(origin), quoted(&origin.name), origin.line);
        self.add(format!(
            "#llvm.di_subprogram<id = distinct[{id}]<>, compileUnit = {unit}, scope = {file}, name = {name}, file = {file}, \
             line = {line}, scopeLine = {line}, subprogramFlags = Definition, \
             type = #llvm.di_subroutine_type<callingConvention = DW_CC_normal>>"
        ))
    }

    fn location(&mut self, scope: &str, origin: &Origin, line: u32, call: Option<&String>) -> String {
        let own = format!("fused<{scope}>[{}:{line}:0]", quoted(&origin.path));
        self.add(call.map_or_else(|| format!("loc({own})"), |call| format!("loc(callsite({own} at {call}))")))
    }

    fn variable(&mut self, scope: &str, file: &str, Variable { name, scalar, shape, is_array }: &Variable) -> String {
        let encoding =
            if *scalar == Scalar::U1 { "boolean" } else { by_class(*scalar, ["signed", "unsigned", "float"]) };
        // gdb knows the format of a half by this name.
        let (bits, base) = (8 * scalar.bytes() as u32, if *scalar == Scalar::F16 { "_Float16" } else { scalar.name() });
        let mut ty = self.add(format!(
            "#llvm.di_basic_type<tag = DW_TAG_base_type, name = \"{base}\", sizeInBits = {bits}, encoding = DW_ATE_{encoding}>"
        ));
        if !shape.is_empty() {
            let axes = shape.iter().map(|extent| format!("#llvm.di_subrange<count = {extent} : i64>")).join(", ");
            let bits = bits * shape.iter().product::<u32>();
            ty = self.add(format!(
                "#llvm.di_composite_type<tag = DW_TAG_array_type, baseType = {ty}, sizeInBits = {bits}, elements = {axes}>"
            ));
        }
        if *is_array {
            ty =
                self.add(format!("#llvm.di_derived_type<tag = DW_TAG_pointer_type, baseType = {ty}, sizeInBits = 64>"));
        }
        self.add(format!(
            "#llvm.di_local_variable<scope = {scope}, name = {}, file = {file}, type = {ty}>",
            quoted(name)
        ))
    }

    /// All in one parse, since only then does `distinct[0]` mean one thing.
    fn parse<'a, 'c>(
        &self,
        context: &'c Context,
        lists: impl Iterator<Item = &'a Vec<String>>,
    ) -> Vec<Vec<Attribute<'c>>> {
        let aliases =
            self.0.iter().enumerate().map(|(number, attribute)| format!("#a{number} = {attribute}\n")).join("");
        let lists = lists.map(|list| format!("[{}]", list.join(", "))).join(", ");
        let module =
            melior::ir::Module::parse(context, &format!("{aliases}module attributes {{qdc.lists = [{lists}]}} {{}}"));
        let module = module.expect("the attributes are well formed");
        let items = |list: Attribute<'c>| {
            let list = ArrayAttribute::try_from(list).expect("it is a list");
            (0..list.len()).map(|position| list.element(position).expect("it is in range")).collect_vec()
        };
        items(module.as_operation().attribute("qdc.lists").expect("it was written above"))
            .into_iter()
            .map(items)
            .collect()
    }
}

/// A string of MLIR's, in which any byte may be given in hexadecimal.
fn quoted(text: &str) -> String {
    let escaped = text.bytes().fold(String::new(), |mut all, byte| {
        let _ = write!(all, "\\{byte:02X}");
        all
    });
    format!("\"{escaped}\"")
}
