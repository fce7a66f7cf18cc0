//! A local array of handles cannot stay in memory, so each variable index into one becomes a selection
//! among its elements. The elements can then become values.

use crate::analysis::memory::is_volatile;
use crate::analysis::passage::Passage;
use crate::analysis::survey::path;
use crate::editor::{Editor, Promotion, is_selectable, promote, select};
use rustc_hash::FxHashSet;
use spirel_grammar::{Op, Version};
use spirel_ir::{Builder, Id};

/// About what one element adds to an access, in words.
const ELEMENT_WORDS: usize = 32;

/// An access whose index at `position` chooses among `count` elements that hold handles.
struct Access {
    variable: Id,
    indices: Vec<Id>,
    position: usize,
    count: u32,
}

impl Access {
    fn element(&self, b: &mut Builder, number: u32) -> Id {
        let mut indices = self.indices.clone();
        indices[self.position] = b.constant_u32(number);
        b.access(self.variable, &indices)
    }

    fn compare(&self, b: &mut Builder, op: Op, number: u32) -> Id {
        let index = self.indices[self.position];
        let (bool_type, ty) = (b.type_bool(), b.ty(index));
        let constant = b.constant(ty, number.into());
        b.add(op, bool_type, &[index, constant], &[])
    }

    /// Halves the range at each select, so that the branches they become nest no deeper than need be.
    fn load(&self, b: &mut Builder, first: u32, count: u32) -> Id {
        if count == 1 {
            let pointer = self.element(b, first);
            return b.load(pointer);
        }
        let middle = first + count / 2;
        let (low, high) = (self.load(b, first, count / 2), self.load(b, middle, count - count / 2));
        let is_low = self.compare(b, Op::ULessThan, middle);
        select(b, is_low, low, high)
    }

    fn store(&self, b: &mut Builder, value: Id) {
        for number in 0..self.count {
            let (pointer, is_chosen) = (self.element(b, number), self.compare(b, Op::IEqual, number));
            let old = b.load(pointer);
            let new = select(b, is_chosen, value, old);
            b.store(pointer, new);
        }
    }
}

/// Returns whether any access changed. Each call takes one index away from every access.
pub(crate) fn select_from_handle_arrays(e: &mut Editor) -> bool {
    let (ctx, facts) = (&*e.ctx, e.facts);
    let entry = ctx.insts(ctx.blocks(e.function)[0]).iter().copied();
    let holds_handles =
        |&inst: &Id| ctx.op(inst) == Op::Variable && Passage::of(ctx, &facts, ctx.pointee_of(inst)) == Passage::Split;
    let variables: FxHashSet<Id> = entry.filter(holds_handles).collect();
    if variables.is_empty() {
        return false;
    }
    // The last variable index may have been in code that has died since.
    if promote(e, Promotion::ALL) {
        return true;
    }
    let (budget, mut changed) = (&mut *e.budget, false);
    e.ctx.rebuild_function(e.function, |b, inst| {
        let value = match b.op(inst) {
            Op::Load | Op::Store if is_volatile(b, inst) => return,
            Op::Load => inst,
            Op::Store => b.stored(inst),
            _ => return,
        };
        let ((variable, indices), ty) = (path(b, b.pointer(inst)), b.ty(value));
        let level = |position: usize| b.indexed_type(b.pointee_of(variable), indices[..position].iter().copied());
        let chooses = |&position: &usize| {
            !b.is_constant(indices[position]) && Passage::of(b, &facts, level(position)) == Passage::Split
        };
        let Some(position) = (0..indices.len()).filter(|_| variables.contains(&variable)).find(chooses) else { return };
        let can_select = is_selectable(b, &facts, ty)
            || Passage::of(b, &facts, ty).is_opaque()
            || b.header.version >= Version::new(1, 4);
        let Some(count) = b
            .element_count(level(position))
            .filter(|&count| can_select && budget.spend(count as usize * ELEMENT_WORDS))
        else {
            return;
        };
        let access = Access { variable, indices, position, count };
        if value == inst {
            let chosen = access.load(b, 0, count);
            b.replace(inst, chosen);
        } else {
            access.store(b, value);
            b.remove(inst);
        }
        changed = true;
    });
    changed
}
