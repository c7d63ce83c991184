//! The rules that let a loader use an index without checking it again:
//!
//! - An element has at most two axes, none of them empty, and its size fits in an `i32`.
//! - A field's axes are no longer than [`MAX_EXTENT`], its indices fit in an `i32`, and its size fits in an `isize`.
//! - A formula refers only to those before it. With each extent at its default, they give the fields their shapes.
//! - No two entries have the same name, nor do two fields or two extents.
//! - A step names a task, a register, a field, a message, a dispatcher, a span or a step that exists, and a message is
//!   given all its numbers. Each operand names a field, formula, parameter, component, axis, register or scratch offset
//!   that exists and is of the right kind.
//! - A plan, an entry's own or a variant, gives one operand for each scalar of its results.
//! - A block has threads, and a dispatcher from 1 to [`Dispatcher::MAX_IMPLEMENTATIONS`] implementations.
//! - A struct holds only those before it, and an entry names only structs that exist.
//! - The log's field has the size that [`Log`] states.

use std::collections::HashSet;

use crate::abi::MAX_EXTENT;
use crate::{
    Dispatcher, Element, Entry, Field, Footprint, Index, Log, Member, Operand, ParamKind, Returns, Scalar, Solution,
    Step, Struct, Variants,
};

type Verdict = Result<(), String>;

pub(crate) fn index(index: &Index) -> Verdict {
    unique("fields", index.fields.iter().map(|field| &field.name))?;
    unique("entries", index.entries.iter().map(|entry| &entry.signature.name))?;
    for each in &index.fields {
        field(each).map_err(|fault| format!("field `{}` {fault}", each.name))?;
    }
    formulas(index)?;
    let is_log = |it: &Field| it.element == Scalar::U32.into() && it.shape == [Log::WORDS] && it.formulas == [None];
    if index.log.field.is_some_and(|field| !index.fields.get(field as usize).is_some_and(is_log)) {
        return Err("the log has no field of the right size".into());
    }
    for (each, position) in index.structs.iter().zip(0..) {
        members(each, position).map_err(|fault| format!("struct `{}` {fault}", each.name))?;
    }
    for each in &index.entries {
        let plans = index.variants.get(&each.signature.name).into_iter().flat_map(Variants::values).flatten();
        let mut variants = plans.map(|plan| entry(index, &Entry { plan: plan.clone(), ..each.clone() }));
        let verdict = entry(index, each).and_then(|()| variants.try_for_each(|verdict| verdict));
        verdict.map_err(|fault| format!("entry `{}` {fault}", each.signature.name))?;
    }
    if let Some(task) = index.tasks.iter().find(|task| task.kind.block_threads() == 0) {
        return Err(format!("task `{}` has blocks of no threads", task.symbol));
    }
    let is_possible = |it: &&Dispatcher| (1..=Dispatcher::MAX_IMPLEMENTATIONS).contains(&it.implementations.len());
    if let Some(dispatcher) = index.dispatchers.iter().find(|it| !is_possible(it)) {
        return Err(format!("dispatcher `{}` has too few or too many implementations", dispatcher.name));
    }
    Ok(())
}

fn formulas(index: &Index) -> Verdict {
    unique("extents", index.extents().map(|extent| &extent.name))?;
    let are_below = |end: usize, used: &[u32]| used.iter().all(|&position| (position as usize) < end);
    if let Some((_, formula)) = index.formulas.iter().enumerate().find(|(at, it)| !are_below(*at, it.operands())) {
        return Err(format!("the formula {formula:?} uses one that does not come before it"));
    }
    let used: Vec<_> = index.fields.iter().flat_map(|field| &field.formulas).flatten().copied().collect();
    if !are_below(index.formulas.len(), &used) {
        return Err("the shape of a field uses a formula that does not exist".into());
    }
    let mut fields = index.fields.clone();
    Solution::new(&index.formulas, &[], &mut fields)?;
    if fields == index.fields { Ok(()) } else { Err("the shape of a field is not what its formulas give".into()) }
}

fn unique<'a>(what: &str, mut names: impl Iterator<Item = &'a String>) -> Verdict {
    let mut seen = HashSet::new();
    match names.find(|&name| !seen.insert(name)) {
        Some(name) => Err(format!("two {what} are named `{name}`")),
        None => Ok(()),
    }
}

/// The size of an array, with empty axes counted as 1 so that no partial product of its extents overflows either.
fn size_bound<'a>(element: &'a Element, shape: &'a [u32]) -> Option<isize> {
    let mut extents = shape.iter().chain(&element.shape);
    extents.try_fold(element.scalar.bytes() as isize, |size, &n| size.checked_mul(n.max(1).try_into().ok()?))
}

fn element(element: &Element) -> Verdict {
    let fits = size_bound(element, &[]).is_some_and(|size| i32::try_from(size).is_ok());
    if element.shape.len() > 2 || element.shape.contains(&0) || !fits {
        return Err(format!("has an element of shape {:?}", element.shape));
    }
    Ok(())
}

pub(crate) fn field(field: &Field) -> Verdict {
    element(&field.element)?;
    if field.shape.iter().any(|&n| n as usize > MAX_EXTENT) || size_bound(&field.element, &field.shape).is_none() {
        return Err(format!("has the shape {:?}, which is too large", field.shape));
    }
    if field.offset.len() != field.shape.len() {
        return Err(format!("has {} axes but {} offsets", field.shape.len(), field.offset.len()));
    }
    if field.formulas.len() != field.shape.len() {
        return Err(format!("has {} axes but {} formulas", field.shape.len(), field.formulas.len()));
    }
    if field.offset.iter().zip(&field.shape).any(|(first, &length)| first.checked_add_unsigned(length).is_none()) {
        return Err(format!("has the shape {:?} from {:?}, so its indices overflow", field.shape, field.offset));
    }
    Ok(())
}

fn members(Struct { members, .. }: &Struct, position: u32) -> Verdict {
    members.iter().try_for_each(|(name, member)| match member {
        Member::Value(own) | Member::Array { element: own, .. } => element(own),
        Member::Struct(inner) if *inner >= position => Err(format!("has a member `{name}` of no earlier type")),
        Member::Struct(_) => Ok(()),
    })
}

fn entry(index: &Index, entry: &Entry) -> Verdict {
    if let Some((name, _)) = entry.structs.iter().find(|(_, id)| **id as usize >= index.structs.len()) {
        return Err(format!("gives `{name}` a type that does not exist"));
    }
    let params = entry.signature.params.iter().map(|param| &param.element);
    params.chain(entry.signature.returns.elements()).try_for_each(element)?;
    if let Some(step) = entry.plan.steps.iter().find(|step| !is_possible(index, entry, step)) {
        return Err(format!("has the step {step:?}, which names something that does not exist"));
    }
    let mut operands =
        entry.plan.operands().chain(entry.plan.span_operands()).chain(entry.plan.results.iter().copied());
    if let Some(operand) = operands.find(|&operand| !exists(index, entry, operand)) {
        return Err(format!("uses {operand:?}, which does not exist"));
    }
    results(entry)
}

fn is_possible(index: &Index, Entry { plan, .. }: &Entry, step: &Step) -> bool {
    match *step {
        Step::Launch { task, ref args, ref footprint } => {
            let is_sound = |Footprint { written, summed, .. }: &Footprint| {
                summed.iter().all(|sum| {
                    let address = written.get(sum.span as usize).map(|span| &span.address);
                    address.is_some() && address == args.get(sum.slot as usize) && sum.scalar.bits() >= 32
                })
            };
            (task as usize) < index.tasks.len() && footprint.iter().all(is_sound)
        }
        Step::Compute { to, .. }
        | Step::Convert { to, .. }
        | Step::Move { to, .. }
        | Step::Load { to, .. }
        | Step::Allocate { to, .. } => to < plan.registers,
        Step::Apart { ref spans, ref pairs, to } => {
            to < plan.registers && pairs.as_flattened().iter().all(|&span| (span as usize) < spans.len())
        }
        Step::Pick { dispatcher, to, .. } => to < plan.registers && (dispatcher as usize) < index.dispatchers.len(),
        Step::Jump { target, .. } | Step::While { target, .. } => target as usize <= plan.steps.len(),
        Step::Pop { ref to, .. } => to.iter().all(|&to| to < plan.registers),
        Step::Zero { field } => (field as usize) < index.fields.len(),
        Step::Store { .. } | Step::Push { .. } | Step::Do | Step::Picked => true,
        Step::Say { message, ref args } => {
            index.log.messages.get(message as usize).is_some_and(|message| message.scalars().count() == args.len())
        }
        Step::Drain => index.log.field.is_some(),
    }
}

fn exists(index: &Index, entry: &Entry, operand: Operand) -> bool {
    let param_at = |param: u32| entry.signature.params.get(param as usize);
    let rank_of = |param| match param_at(param)?.kind {
        ParamKind::Array { rank, .. } => Some(rank),
        ParamKind::Value => None,
    };
    match operand {
        Operand::Value { param, component } => param_at(param)
            .is_some_and(|param| param.kind == ParamKind::Value && (component as usize) < param.element.width()),
        Operand::Address { param } => rank_of(param).is_some(),
        Operand::Extent { param, axis } => rank_of(param).is_some_and(|rank| axis < rank),
        Operand::Field { field } => (field as usize) < index.fields.len(),
        Operand::Scratch { offset } => offset <= entry.plan.scratch_bytes,
        Operand::Constant(_) => true,
        Operand::Formula { formula } => (formula as usize) < index.formulas.len(),
        Operand::Register(register) => register < entry.plan.registers,
    }
}

fn results(Entry { signature, plan, .. }: &Entry) -> Verdict {
    let elements = signature.returns.elements();
    let width: u64 = elements.iter().map(|element| element.width() as u64).sum();
    if plan.results.len() as u64 != width {
        return Err(format!("returns {width} scalars but has operands for {}", plan.results.len()));
    }
    match &signature.returns {
        Returns::Struct(names, _) if names.len() != elements.len() => Err("does not name each of its results".into()),
        _ => Ok(()),
    }
}
