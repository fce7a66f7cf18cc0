//! Folds that depend on types, which the rules' notation cannot name.

use super::{Folded, Reach, Simplifier};
use crate::analysis::float::Liberties;
use crate::analysis::safety::{is_lanewise, may_be_poison};
use crate::analysis::values::{fold_values, operand_values, shape_of, splat_bits, value_of};
use crate::passes::peephole::joined_chain;
use smallvec::SmallVec;
use spirel_grammar::{Class, Op, Version};
use spirel_ir::{Changes, Choice, Id, Traits};

fn is_comparison(traits: Traits) -> bool {
    traits.has(Traits::COMPARES_INTEGERS) || traits.has(Traits::COMPARES_FLOATS)
}

impl Simplifier<'_> {
    #[inline]
    pub(super) fn fold_operation(&mut self, inst: Id) -> Option<Folded> {
        if !self.jobs.algebra {
            return None;
        }
        let own = match self.ctx.op(inst) {
            Op::Bitcast => self.fold_bitcast(inst),
            Op::UConvert | Op::SConvert | Op::FConvert => self.fold_conversion(inst),
            Op::Select => self.fold_select(inst),
            Op::Dot => self.fold_unit_dot(inst),
            Op::FMul => self.fold_splat_product(inst),
            op if op.class() == Class::Image => return self.fold_image(inst),
            _ => None,
        };
        own.or_else(|| self.apply_rules(inst)).or_else(|| self.fold_into_select(inst))
    }

    /// Rewrites an instruction as something else, which its old promises about overflow do not cover.
    pub(super) fn become_op(&mut self, inst: Id, op: Op, ids: &[Id], literals: &[u32]) -> Option<Folded> {
        self.ctx.rewrite(inst, op, ids, literals);
        self.ctx.forget_promises(inst);
        Some(Folded::Rewritten)
    }

    /// `value` as the result of `inst`. Integer operations can change signedness, which takes a bitcast.
    pub fn with_type_of(&mut self, inst: Id, value: Id) -> Folded {
        if self.ctx.ty(value) == self.ctx.ty(inst) {
            return Folded::Value(value);
        }
        self.become_op(inst, Op::Bitcast, &[value], &[]);
        Folded::Rewritten
    }

    fn fold_bitcast(&mut self, inst: Id) -> Option<Folded> {
        let (ctx, source) = (&*self.ctx, self.ctx.arg(inst, 0));
        if ctx.ty(source) == ctx.ty(inst) {
            return Some(Folded::Value(source));
        }
        let origin =
            (ctx.op(source) == Op::Bitcast && ctx.allows(source, Changes::FOLD)).then(|| ctx.arg(source, 0))?;
        let both = |test: &dyn Fn(Id) -> bool| test(ctx.ty(origin)) && test(ctx.ty(inst));
        let is_number = |ty: Id| self.facts.is_full_type(ctx, ty);
        let are_like_pointers = both(&|ty| ctx.is_pointer_type(ty)) && ctx.class_of(origin) == ctx.class_of(inst);
        (both(&is_number) || are_like_pointers).then(|| self.with_type_of(inst, origin))
    }

    /// Widening and then narrowing to the first width changes nothing.
    fn fold_conversion(&mut self, inst: Id) -> Option<Folded> {
        let (ctx, source) = (&*self.ctx, self.ctx.arg(inst, 0));
        let is_float = ctx.op(inst) == Op::FConvert;
        let chained = if is_float {
            ctx.op(source) == Op::FConvert
        } else {
            matches!(ctx.op(source), Op::UConvert | Op::SConvert)
        };
        let origin = (chained && ctx.allows(source, Changes::FOLD)).then(|| ctx.arg(source, 0))?;
        let width = |value: Id| shape_of(ctx, ctx.ty(value)).map(|shape| shape.scalar.width());
        let exact =
            !is_float || [inst, source].iter().all(|&step| self.facts.floats.of(ctx, step).allow(Liberties::IEEE));
        (exact && ctx.ty(origin) == ctx.ty(inst) && width(source)? > width(inst)?).then_some(Folded::Value(origin))
    }

    fn fold_select(&mut self, inst: Id) -> Option<Folded> {
        let ctx = &*self.ctx;
        let Choice { condition, yes, no } = ctx.choice(inst)?;
        let decided = self.condition_value(condition).or((yes == no).then_some(true));
        let decided =
            decided.or_else(|| [no, yes].iter().position(|&arm| ctx.op(arm) == Op::Undef).map(|arm| arm == 0));
        if let Some(value) = decided {
            return Some(Folded::Value(if value { yes } else { no }));
        }
        // An arm that selects on the same condition has already chosen.
        for (index, arm) in [(1, yes), (2, no)] {
            if ctx.op(arm) == Op::Select && ctx.arg(arm, 0) == condition {
                self.ctx.set_arg(inst, index, self.ctx.arg(arm, index));
                return Some(Folded::Rewritten);
            }
        }
        if let Some(mask) = ctx.is_constant(condition).then(|| value_of(ctx, condition)).flatten() {
            let count = mask.lanes.len() as u32;
            let picks: SmallVec<[u32; 4]> =
                (0..count).map(|lane| lane + count * (1 - mask.lanes[lane as usize] as u32)).collect();
            return self.become_op(inst, Op::VectorShuffle, &[yes, no], &picks);
        }
        if ctx.ty(inst) != ctx.ty(condition) {
            return None;
        }
        // Front ends write `a || b` as `!a ? b : a`, and by now `!a` is a comparison of its own.
        if self.jobs.numbering == Reach::Function
            && is_comparison(ctx.traits(condition))
            && no != condition
            && ctx.words(no) == ctx.words(condition)
            && self.add(Op::LogicalNot, ctx.ty(inst), &[condition], &[]) == no
        {
            return self.become_op(inst, Op::Select, &[no, no, yes], &[]);
        }
        let ctx = &*self.ctx;
        let truth =
            |arm: Id, as_condition: u64| if arm == condition { Some(as_condition) } else { splat_bits(ctx, arm) };
        match (truth(yes, 1), truth(no, 0)) {
            (Some(1), Some(0)) => Some(Folded::Value(condition)),
            (Some(0), Some(1)) => self.become_op(inst, Op::LogicalNot, &[condition], &[]),
            // Unlike a select, these hand on poison from the side that does not decide.
            (Some(1), _) if !may_be_poison(ctx, &self.facts, no) => {
                self.become_op(inst, Op::LogicalOr, &[condition, no], &[])
            }
            (_, Some(0)) if !may_be_poison(ctx, &self.facts, yes) => {
                self.become_op(inst, Op::LogicalAnd, &[condition, yes], &[])
            }
            // Front ends write `a || b` as a branch on `!a`. Drivers know it only with the comparison as it was.
            (Some(0), None) | (None, Some(1))
                if self.has_one_use(condition) && is_comparison(ctx.traits(condition)) =>
            {
                let opposite = self.add(Op::LogicalNot, ctx.ty(inst), &[condition], &[]);
                (self.ctx.op(opposite) != Op::LogicalNot)
                    .then(|| self.become_op(inst, Op::Select, &[opposite, no, yes], &[]))?
            }
            _ => None,
        }
    }

    /// An operation on constants and a selection between constants is a selection between its results.
    fn fold_into_select(&mut self, inst: Id) -> Option<Folded> {
        let ctx = &*self.ctx;
        let select = ctx.args(inst).find(|&arg| ctx.op(arg) == Op::Select)?;
        let Choice { condition, yes, no } = ctx.choice(select).filter(|_| is_lanewise(ctx, inst))?;
        let same_lanes = ctx.lane_count(ctx.ty(condition))? == ctx.lane_count(ctx.ty(inst))?;
        (same_lanes || (ctx.header.version >= Version::new(1, 4) && ctx.op(ctx.ty(condition)) == Op::TypeBool))
            .then_some(())?;
        let with_arm = |arm: Id| operand_values(ctx, inst, |arg| value_of(ctx, if arg == select { arm } else { arg }));
        let ((operation, yes), (_, no)) = (with_arm(yes)?, with_arm(no)?);
        let yes = fold_values(self.ctx, &self.facts, inst, operation, &yes)?;
        let no = fold_values(self.ctx, &self.facts, inst, operation, &no)?;
        self.become_op(inst, Op::Select, &[condition, yes, no], &[])
    }

    /// A dot product with a unit vector picks one component.
    fn fold_unit_dot(&mut self, inst: Id) -> Option<Folded> {
        let ctx = &*self.ctx;
        self.facts.floats.of(ctx, inst).allow(Liberties::FINITE.and(Liberties::NO_SIGNED_ZERO)).then_some(())?;
        let side = (0..2).find(|&side| ctx.is_constant(ctx.arg(inst, side)))?;
        (ctx.element_type(ctx.ty(ctx.arg(inst, 1 - side)), 0) == ctx.ty(inst)).then_some(())?;
        let unit = value_of(ctx, ctx.arg(inst, side))?;
        let mut nonzero =
            unit.lanes.iter().map(|&lane| unit.shape.scalar.to_f64(lane)).zip(0..).filter(|lane| lane.0 != 0.0);
        let (Some((1.0, lane)), None) = (nonzero.next(), nonzero.next()) else { return None };
        self.become_op(inst, Op::CompositeExtract, &[ctx.arg(inst, 1 - side)], &[lane])
    }

    /// A product with one scalar in every lane needs no vector of it.
    fn fold_splat_product(&mut self, inst: Id) -> Option<Folded> {
        let ctx = &*self.ctx;
        let is_splat = |vector: Id| {
            ctx.op(vector) == Op::CompositeConstruct
                && ctx.op(ctx.ty(vector)) == Op::TypeVector
                && Some(ctx.arg_count(vector) as u32) == ctx.lane_count(ctx.ty(vector))
                && ctx.is_plain_type(ctx.ty(ctx.arg(vector, 0)))
                && ctx.args(vector).all(|part| part == ctx.arg(vector, 0))
        };
        let side = (0..2).find(|&side| is_splat(ctx.arg(inst, side)))?;
        self.become_op(inst, Op::VectorTimesScalar, &[ctx.arg(inst, 1 - side), ctx.arg(ctx.arg(inst, side), 0)], &[])
    }

    /// An access chain on an access chain is one chain.
    pub(super) fn fold_chain(&mut self, inst: Id) -> Option<Folded> {
        let (ctx, base) = (&*self.ctx, self.ctx.arg(inst, 0));
        if ctx.arg_count(inst) == 1 && ctx.ty(base) == ctx.ty(inst) {
            return Some(Folded::Value(base));
        }
        let (op, operands) = self.jobs.control.then(|| joined_chain(ctx, inst))??;
        self.ctx.pass_on_warnings(base, inst);
        self.become_op(inst, op, &operands, &[])
    }
}
