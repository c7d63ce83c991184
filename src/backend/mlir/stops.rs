//! Lowers the stops of a function that has debug information.
//!
//! Each variable has a slot on the stack, which only a debugger reads.
//!
//! Invariant: the slots of a stop's variables are up to date before its first instruction.

use melior::ir::attribute::TypeAttribute;
use melior::ir::{Attribute, Location};
use rustc_hash::{FxHashMap, FxHashSet};

use super::dwarf::Dwarf;
use super::emit::{self, Emitter};
use crate::ir::{Inst, Scalar, Stop, Type, Value, Variable};

const LINE: Type = Type::of(Scalar::U32);

/// A variable, in the call that is so many deep.
type Home<'a> = (usize, &'a Variable);

pub struct Stops<'a, 'c> {
    stops: &'a [Stop],
    pub dwarf: Dwarf<'c>,
    /// For the code that ends the current statement once it has branched.
    pub between_lines: Location<'c>,
    slots: FxHashMap<Home<'a>, emit::Value<'c>>,
    /// What slots are known to hold.
    contents: FxHashMap<Home<'a>, Vec<Value>>,
    /// The scopes whose variables have been declared, by the address of their location.
    declared: FxHashSet<usize>,
    line: emit::Value<'c>,
}

impl<'a, 'c> Stops<'a, 'c> {
    pub fn new(e: &mut Emitter<'c>, stops: &'a [Stop]) -> Self {
        let (dwarf, (slots, contents, declared)) = (Dwarf::new(e.context, stops), Default::default());
        e.location = dwarf.outermost;
        Self { stops, between_lines: dwarf.outermost, dwarf, slots, contents, declared, line: slot(e, e.ty(LINE), 1) }
    }

    /// Goes on at `location`, where paths of control part or meet.
    pub fn join(&mut self, e: &mut Emitter<'c>, location: Location<'c>) {
        (e.location, self.between_lines) = (location, location);
        self.contents.clear();
    }

    /// A stop that has no operands shows no variables.
    pub fn lower(&mut self, e: &mut Emitter<'c>, (number, inst): (u32, &Inst), lowered: &[emit::Value<'c>]) {
        let (stop, site) = (&self.stops[number as usize], &self.dwarf.sites[number as usize]);
        let depth = std::iter::successors(stop.caller, |&caller| self.stops[caller as usize].caller).count();
        let (mut start, mut slots) = (0, Vec::new());
        for variable in stop.variables.iter().filter(|_| !lowered.is_empty()) {
            let (home, own) = ((depth, variable), start..start + variable.operands() as usize);
            start = own.end;
            let ty = Type::of(variable.scalar);
            let stored = if variable.is_array { e.pointer() } else { e.ty(ty.in_memory()) };
            let slot = *self.slots.entry(home).or_insert_with(|| slot(e, stored, variable.operands()));
            slots.push(slot);
            let values = inst.operands[own.clone()].to_vec();
            if self.contents.insert(home, values.clone()) != Some(values) {
                for (step, &value) in lowered[own].iter().enumerate() {
                    let pointer = e.step(slot, step, Type::Pointer { scalar: variable.scalar, lanes: 1 });
                    keep(e, if variable.is_array { value } else { e.encode(value, ty) }, pointer);
                }
            }
        }

        (e.location, self.between_lines) = (site.location, site.between_lines);
        // A scope is the same wherever its location is, and its variables are declared once.
        if self.declared.insert(site.between_lines.to_raw().ptr.addr()) {
            for (slot, &variable) in slots.into_iter().zip(&site.variables) {
                e.effect("llvm.intr.dbg.declare", &[slot], &[("varInfo", variable)]);
            }
        }
        // A statement may have no code of its own.
        keep(e, e.number(LINE, stop.line.into()), self.line);
    }
}

fn slot<'c>(e: &Emitter<'c>, ty: emit::Type<'c>, count: u32) -> emit::Value<'c> {
    let attributes = [("elem_type", TypeAttribute::new(ty).into())];
    e.hoisted(|e| e.value("llvm.alloca", &[e.number(LINE, count.into())], e.pointer(), &attributes))
}

/// A store that is not removed for want of a load.
fn keep<'c>(e: &Emitter<'c>, value: emit::Value<'c>, pointer: emit::Value<'c>) {
    e.effect("llvm.store", &[value, pointer], &[("volatile_", Attribute::unit(e.context))]);
}
