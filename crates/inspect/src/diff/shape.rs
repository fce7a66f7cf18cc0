//! Fingerprints of a module's ids that do not depend on how they are numbered.

use crate::MatchOptions;
use crate::outline::{Titles, functions, insts};
use rustc_hash::{FxBuildHasher, FxHashMap};
use spirel_binary::{IdMap, Inst, Module};
use spirel_grammar::{Class, Decoration, Op, OperandKind};
use std::hash::{BuildHasher, Hash};
use std::ops::Range;

/// Adds a value to a fingerprint.
pub(super) fn mix(hash: u64, value: u64) -> u64 {
    let product = u128::from(hash.rotate_left(23) ^ value ^ 0x243F_6A88_85A3_08D3) * 0x9E37_79B9_7F4A_7C15;
    product as u64 ^ (product >> 64) as u64
}

pub(super) fn hash_of(value: impl Hash) -> u64 {
    mix(0, FxBuildHasher.hash_one(value))
}

/// The opcode and operands, with `id` standing in for each id that is used.
pub(super) fn fingerprint(inst: Inst, mut id: impl FnMut(u32) -> u64) -> u64 {
    let start = mix(inst.op().0.into(), if inst.ty() == 0 { 0 } else { id(inst.ty()) });
    let operand = |(&word, kind): (&u32, &OperandKind)| if kind.is_id_use() { id(word) } else { word.into() };
    inst.args().iter().zip(inst.arg_kinds()).map(operand).fold(start, mix)
}

/// One of the two modules.
pub(super) struct Side<'m> {
    pub module: &'m Module<'m>,
    /// What precedes the functions.
    pub globals: Range<usize>,
    pub functions: Vec<Range<usize>>,
    pub titles: Titles<'m>,
    /// The names and decorations of each id, in any order.
    pub attributes: IdMap<u64>,
    /// What ties an id to the outside: binding, location, built-in, specialization id, symbol or entry point.
    pub slots: FxHashMap<u32, u64>,
    /// Each id's definition, and that of all it is made from, with their attributes.
    pub deep: IdMap<u64>,
    /// The same without attributes, which survives stripping.
    pub bare: IdMap<u64>,
}

impl<'m> Side<'m> {
    pub fn new(module: &'m Module<'m>, options: MatchOptions) -> Self {
        let functions = functions(module);
        let globals = 0..functions.first().map_or(module.inst_count(), |first| first.start);
        let table = || IdMap::new(module.header().bound, module.words().len());
        let (titles, slots) = (Titles::new(module), FxHashMap::default());
        let mut side =
            Side { module, globals, functions, titles, slots, attributes: table(), deep: table(), bare: table() };
        insts(module, side.globals.clone()).for_each(|inst| side.note_attribute(inst, options));
        // A call may precede its callee, so it must see the same fingerprint either way.
        let declarations = side.functions.iter().map(|function| function.start);
        for inst in side.globals.clone().chain(declarations).map(|index| module.inst(index)).collect::<Vec<_>>() {
            if inst.id() != 0 {
                *side.deep.get_mut(inst.id()) = side.deep_of(inst);
                *side.bare.get_mut(inst.id()) = fingerprint(inst, |id| side.bare.get(id));
            }
        }
        side
    }

    fn deep_of(&self, inst: Inst) -> u64 {
        mix(fingerprint(inst, |id| self.deep.get(id)), self.attributes.get(inst.id()))
    }

    fn note_attribute(&mut self, inst: Inst, options: MatchOptions) {
        let (target, value, is_slot) = match (inst.op(), inst.args()) {
            (Op::EntryPoint, &[model, target, ..]) => (target, hash_of((model, inst.string(2))), true),
            (Op::Decorate, &[target, decoration, ..]) => {
                let is_slot = match Decoration(decoration) {
                    Decoration::DescriptorSet | Decoration::Binding if options.ignore_set_binding => return,
                    Decoration::Location | Decoration::Component | Decoration::Index if options.ignore_location => {
                        return;
                    }
                    Decoration::DescriptorSet | Decoration::Binding | Decoration::Location | Decoration::Component => {
                        true
                    }
                    Decoration::Index | Decoration::BuiltIn | Decoration::SpecId | Decoration::LinkageAttributes => {
                        true
                    }
                    _ => false,
                };
                (target, fingerprint(inst, |_| 0), is_slot)
            }
            (op, &[target, ..]) if matches!(op, Op::Name | Op::MemberName) || op.class() == Class::Annotation => {
                (target, fingerprint(inst, |_| 0), false)
            }
            _ => return,
        };
        *self.attributes.get_mut(target) = self.attributes.get(target).wrapping_add(value);
        if is_slot {
            let slot = self.slots.entry(target).or_default();
            *slot = slot.wrapping_add(value);
        }
    }

    /// Whether `inst` defines something that every function can use.
    pub fn is_global(&self, inst: Inst) -> bool {
        inst.index() < self.globals.end || inst.op() == Op::Function
    }

    /// The instructions of the function that `inst` starts.
    pub fn function(&self, inst: Inst) -> Option<Range<usize>> {
        let found = self.functions.binary_search_by_key(&inst.index(), |function| function.start);
        found.ok().map(|row| self.functions[row].clone())
    }

    /// A global's fingerprint in `table`, or a function's with its whole body.
    pub fn whole(&self, inst: Inst, table: &IdMap<u64>) -> u64 {
        let Some(body) = self.function(inst) else { return table.get(inst.id()) };
        let operand = |id: u32| match self.module.def_index(id).filter(|index| body.contains(index)) {
            Some(index) => (index - body.start) as u64,
            None => table.get(id),
        };
        insts(self.module, body.clone()).map(|inst| fingerprint(inst, operand)).fold(table.get(inst.id()), mix)
    }
}
