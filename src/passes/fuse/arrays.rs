//! What a host knows of its arrays: which may overlap, and which nothing but one group of loops can see.

use std::collections::BTreeSet;

use cranelift_entity::SecondaryMap;
use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::FieldUses;
use super::group::Group;
use super::summary::{Index, Kind, Launch, Summary};
use crate::analysis::{Definer, Definitions, Root, Roots, use_counts};
use crate::ir::{FieldId, FuncId, Function, Inst, Module, Op, Value};

pub struct Arrays<'a> {
    pub host: &'a Function,
    pub definitions: Definitions<'a>,
    roots: Roots,
    uses: SecondaryMap<Value, u32>,
    /// The arrays whose addresses it takes.
    escaping: BTreeSet<Root>,
    field_uses: &'a FieldUses,
    private_fields: &'a BTreeSet<FieldId>,
}

/// How often hosts use each field, or launch a task that names it.
pub fn field_uses(module: &Module, summaries: &FxHashMap<FuncId, Summary>) -> FieldUses {
    let mut counts = FieldUses::new();
    for host in module.functions.values().filter(|function| function.kind.is_host()) {
        let uses = use_counts(&host.body);
        host.body.walk(&mut |inst| match inst.op {
            Op::Field(field) => counts[field] += uses[inst.results[0]] as usize,
            Op::Launch(task) => summaries[&task].touches.keys().for_each(|root| {
                if let &Root::Field(field) = root {
                    counts[field] += 1;
                }
            }),
            _ => {}
        });
    }
    counts
}

impl<'a> Arrays<'a> {
    pub fn of(host: &'a Function, field_uses: &'a FieldUses, private_fields: &'a BTreeSet<FieldId>) -> Self {
        let (definitions, roots, uses) = (Definitions::of(host), Roots::of(host), use_counts(&host.body));
        let mut escaping = BTreeSet::new();
        host.body.walk(&mut |inst| escaping.extend((inst.op == Op::Base).then(|| Root::Param(inst.operands[0]))));
        Self { host, definitions, roots, uses, escaping, field_uses, private_fields }
    }

    pub fn root(&self, buffer: Value) -> Root {
        self.roots.get(buffer).expect("it is a buffer")
    }

    /// The address of `root`, if it is all of an array that the host has made.
    fn temporary(&self, root: Root) -> Option<Value> {
        let Root::Param(view) = root else { return None };
        let (Op::View, &[address, ..]) = self.definitions.definition(view)? else { return None };
        (self.definitions.definition(address)?.0 == Op::Temporary).then_some(address)
    }

    /// Whether only a run can tell that two different roots share no memory.
    pub fn may_overlap(&self, a: Root, b: Root) -> bool {
        let is_view = |root| matches!(root, Root::Param(buffer) if self.definitions.inst(buffer).is_some());
        match [a, b].map(|root| self.temporary(root)) {
            [Some(a), Some(b)] => a == b,
            [Some(address), None] => is_view(b) && (self.uses[address] > 1 || self.escaping.contains(&a)),
            [None, Some(_)] => self.may_overlap(b, a),
            [None, None] => a.may_overlap(b),
        }
    }

    /// Whether `inst` allocates or names the temporary `root`.
    pub fn makes(&self, inst: &Inst, root: Root) -> bool {
        let address = self.temporary(root);
        address.is_some() && inst.results.first().is_some_and(|&it| Some(it) == address || Root::Param(it) == root)
    }

    /// The arrays that carry nothing but a value from one of the group's loops to another, in one iteration. `ahead` has
    /// what comes before the group in its region.
    pub fn contractible(&self, group: &Group, ahead: &[Inst]) -> Vec<Root> {
        let loops @ [first, _, ..] = &group.loops[..] else { return Vec::new() };
        let axes = first.parallel().expect("it has a loop").regions[0].params.len();
        let is_contractible = |&root: &Root| {
            let touches = loops.iter().flat_map(|launch| launch.touches_of(root)).collect_vec();
            let is_own = touches[0].indices.iter().all(|index| matches!(index, Index::Own { .. }));
            let is_alone = |launch: &Launch| launch.touches.iter().filter(|(own, _)| *own == root).count() < 2;
            let starts_as_zeros = || ahead.iter().any(|inst| inst.op == Op::Temporary && self.makes(inst, root));
            is_own
                && touches.iter().all(|it| it.indices == touches[0].indices && it.keeps_step_with(it, axes))
                && loops.iter().all(is_alone)
                && self.is_only_for(root, loops)
                && (touches[0].kind == Kind::Overwrite || starts_as_zeros())
        };
        loops
            .iter()
            .flat_map(|launch| &launch.touches)
            .map(|&(root, _)| root)
            .unique()
            .filter(is_contractible)
            .collect()
    }

    fn is_only_for(&self, root: Root, launches: &[Launch]) -> bool {
        let operands = launches.iter().flat_map(|launch| &launch.inst.operands);
        let passed = operands.filter(|&&operand| self.roots.get(operand) == Some(root)).count();
        match (root, self.temporary(root)) {
            (Root::Param(view), Some(address)) => self.uses[address] == 1 && self.uses[view] as usize == passed,
            (Root::Field(field), _) => {
                let named = launches.iter().filter(|launch| launch.summary.touches.contains_key(&root)).count();
                self.private_fields.contains(&field) && self.field_uses[field] == passed + named
            }
            _ => false,
        }
    }
}
