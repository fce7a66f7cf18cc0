//! Where a module's functions are, and what people call them.

use rustc_hash::FxHashMap;
use spirel_binary::{Inst, Module};
use spirel_grammar::{Decoration, Op};
use spirel_text::printable;
use std::ops::Range;

/// Each function's instructions: from its `OpFunction` up to the next one, or the end.
pub(crate) fn functions(module: &Module) -> Vec<Range<usize>> {
    let starts = module.insts().filter(|inst| inst.op() == Op::Function).map(Inst::index);
    let starts: Vec<usize> = starts.chain([module.inst_count()]).collect();
    starts.array_windows().map(|&[start, end]| start..end).collect()
}

pub(crate) fn insts<'m>(module: &'m Module, range: Range<usize>) -> impl Iterator<Item = Inst<'m>> + Clone {
    range.map(|index| module.inst(index))
}

/// The debug name of each id that has one, or else its entry-point or linkage name.
pub(crate) struct Titles<'m>(FxHashMap<u32, &'m [u8]>);

impl<'m> Titles<'m> {
    pub fn new(module: &'m Module) -> Self {
        let mut titles = FxHashMap::default();
        for inst in module.insts().take_while(|inst| inst.op() != Op::Function) {
            match (inst.op(), inst.args()) {
                (Op::Name, &[id, ..]) if !inst.string(1).is_empty() => drop(titles.insert(id, inst.string(1))),
                (Op::EntryPoint, &[_, id, ..]) => drop(titles.entry(id).or_insert(inst.string(2))),
                (Op::Decorate, &[id, decoration, ..]) if Decoration(decoration) == Decoration::LinkageAttributes => {
                    titles.entry(id).or_insert(inst.string(2));
                }
                _ => {}
            }
        }
        Titles(titles)
    }

    pub fn get(&self, id: u32) -> Option<&'m [u8]> {
        self.0.get(&id).copied()
    }

    /// The title, or `%` and the number.
    pub fn show(&self, id: u32) -> String {
        self.get(id).map_or_else(|| format!("%{id}"), printable)
    }
}
