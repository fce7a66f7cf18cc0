//! The only place where phis are made. One of a type that no phi may have is a promise, which
//! [`Editor::finish`] keeps by other means.

use super::Editor;
use crate::analysis::facts::Facts;
use crate::analysis::passage::{Passage, can_cross};
use rustc_hash::FxHashSet;
use spirel_grammar::{Op, Version};
use spirel_ir::{Builder, Context, Id, Loc, Operand, RawFlow};

/// A phi that has no entries yet and is in no block.
pub(super) fn new_phi(ctx: &mut Context, ty: Id) -> Id {
    ctx.create(Op::Phi, ty, &[], &[])
}

pub(super) fn set_incoming(ctx: &mut Context, phi: Id, incoming: &[(Id, Id)]) {
    ctx.rewrite_mixed(phi, Op::Phi, incoming.iter().flat_map(|&(value, from)| [value, from]).map(Operand::Id));
}

/// The type in which a value passes through a phi.
pub(super) fn carrier_type(ctx: &mut Context, facts: &Facts, ty: Id) -> Id {
    let Some(lanes) = ctx.lane_count(ty).filter(|_| Passage::of(ctx, facts, ty) == Passage::Widened) else { return ty };
    let wide = if ctx.is_float_type(ty) { ctx.type_float(32) } else { ctx.type_int(32, true) };
    ctx.type_vector(wide, lanes)
}

/// A number as one of another width.
pub(super) fn resize(b: &mut Builder, value: Id, ty: Id) -> Id {
    let op = if b.is_float_type(ty) { Op::FConvert } else { Op::SConvert };
    if b.ty(value) == ty { value } else { b.add(op, ty, &[value], &[]) }
}

/// Leads the branches from `sources` to `block` through a new block, which is returned and is in no function yet.
pub(crate) fn gather_edges(ctx: &mut Context, block: Id, sources: &[Id]) -> Id {
    let (gate, moved) = (ctx.create_block(), sources.iter().copied().collect::<FxHashSet<Id>>());
    for phi in ctx.phis(block).to_vec() {
        let incoming: Vec<(Id, Id)> = ctx.incoming(phi).filter(|(_, from)| moved.contains(from)).collect();
        let gathered = new_phi(ctx, ctx.ty(phi));
        set_incoming(ctx, gathered, &incoming);
        ctx.append(gate, gathered);
        ctx.share_decorations(phi, gathered);
        ctx.retain_incoming(phi, |_, _, from| !moved.contains(&from));
        ctx.extend_operands(phi, [gathered, gate].map(Operand::Id));
    }
    ctx.builder(gate, Loc::NONE).branch(block);
    sources.iter().for_each(|&source| ctx.retarget(source, block, gate));
    gate
}

impl Editor<'_> {
    /// The value at the start of `block` that is each of these after the predecessor beside it.
    pub fn join(&mut self, block: Id, ty: Id, incoming: &[(Id, Id)]) -> Id {
        let carrier = carrier_type(self.ctx, &self.facts, ty);
        let mut carried = incoming.to_vec();
        for (value, from) in carried.iter_mut().filter(|_| carrier != ty) {
            *value = self.ctx.build_at(*from, self.ctx.body_end(*from), |b| resize(b, *value, carrier));
        }
        let phi = new_phi(self.ctx, carrier);
        set_incoming(self.ctx, phi, &carried);
        self.ctx.insert(block, 0, &[phi]);
        if carrier == ty { phi } else { self.ctx.build_at(block, self.ctx.body_start(block), |b| resize(b, phi, ty)) }
    }

    /// Gives a phi a value for a new predecessor.
    pub fn add_incoming(&mut self, phi: Id, value: Id, from: Id) {
        self.ctx.extend_operands(phi, [value, from].map(Operand::Id));
    }

    /// Gives the phis of `block` an undefined value from a new predecessor.
    pub fn add_undefined_incoming(&mut self, block: Id, from: Id) {
        for phi in self.ctx.phis(block).to_vec() {
            let undefined = self.ctx.undef_like(phi);
            self.add_incoming(phi, undefined, from);
        }
    }

    /// Whether every value of these blocks could reach code that its definition does not dominate.
    /// The result of a call that `is_inlined` accepts will turn out to be made in the caller.
    pub fn can_carry_out_of(&self, blocks: &[Id], is_inlined: impl Fn(Id) -> bool) -> bool {
        let mut values = blocks.iter().flat_map(|&block| self.ctx.insts(block));
        !self.facts.stranded_values || values.all(|&value| can_cross(self.ctx, &self.facts, value, &is_inlined))
    }
}

/// Whether `OpSelect` can choose between values of a type by one boolean, perhaps spread to a vector.
pub(crate) fn is_selectable(ctx: &Context, facts: &Facts, ty: Id) -> bool {
    facts.is_full_type(ctx, ty) && (ctx.op(ty) != Op::TypeMatrix || ctx.header.version >= Version::new(1, 4))
}

/// Adds a selection by a scalar condition.
pub(crate) fn select(b: &mut Builder, mut condition: Id, yes: Id, no: Id) -> Id {
    let ty = b.ty(yes);
    if let Some(lanes @ 2..) = b.lane_count(ty).filter(|_| b.header.version < Version::new(1, 4)) {
        let bool_type = b.ty(condition);
        let mask_type = b.type_vector(bool_type, lanes);
        condition = b.add(Op::CompositeConstruct, mask_type, &vec![condition; lanes as usize], &[]);
    }
    b.add(Op::Select, ty, &[condition, yes, no], &[])
}
