//! Keeps one of each declaration that the inputs repeat.

use crate::Job;
use crate::symbols::linked;
use spirel_grammar::{Decoration, Op, StorageClass};
use spirel_ir::{Context, Id, Section, Table};
use std::collections::{BTreeMap, BTreeSet};

impl Job<'_> {
    pub(crate) fn merge_declarations(&mut self) {
        use Section::*;
        self.ctx.merge_sections(&[Capabilities, Extensions, Imports, MemoryModel, Sources, Processes]);
        let marks = marks_by_names(&self.ctx);
        self.ctx.merge_globals_by(is_mergeable, &marks);
    }
}

/// Types, constants and built-in inputs.
fn is_mergeable(ctx: &Context, id: Id) -> bool {
    match ctx.op(id) {
        // Without a SpecId, nothing says that two will get the same value.
        Op::SpecConstant | Op::SpecConstantTrue | Op::SpecConstantFalse => ctx.has_decoration(id, Decoration::SpecId),
        Op::Variable => {
            StorageClass(ctx.literal(id, 0)) == StorageClass::Input && ctx.has_decoration(id, Decoration::BuiltIn)
        }
        op => op.is_type() || op.is_constant() || op == Op::Undef,
    }
}

/// A number for each set of names that a laid-out struct has, as reflection shows them. A struct in the
/// type of a symbol gets none, since an import must match its export whatever they call it.
fn marks_by_names(ctx: &Context) -> Table<u32> {
    let (mut pending, mut in_symbols) = (linked(ctx), Table::<bool>::default());
    while let Some(id) = pending.pop() {
        for ty in ctx.args(id).chain([ctx.ty(id)]).filter(|&used| ctx.op(used).is_type()) {
            if !in_symbols.get(ty) {
                in_symbols.set(ty, true);
                pending.push(ty);
            }
        }
    }
    let mut names = BTreeMap::<Id, BTreeSet<(Op, &[u32])>>::new();
    for &name in ctx.section(Section::Names) {
        let target = ctx.name_target(name);
        if !in_symbols.get(target)
            && ctx.op(target) == Op::TypeStruct
            && ctx.decorations(target).any(|found| found.kind == Decoration::Offset)
        {
            names.entry(target).or_default().insert((ctx.op(name), &ctx.words(name)[1..]));
        }
    }
    let (mut numbers, mut marks) = (BTreeMap::new(), Table::default());
    for (ty, names) in names {
        let next = numbers.len() as u32 + 1;
        marks.set(ty, *numbers.entry(names).or_insert(next));
    }
    marks
}
