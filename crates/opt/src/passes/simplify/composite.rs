//! Folds of extracts, and of inserts and constructs of structs, arrays and matrices.

use super::{Folded, Simplifier};
use crate::analysis::float::Liberties;
use crate::analysis::parts::{MOST_STEPS, Path, index_within, is_undefined_part, look_through};
use crate::analysis::values::{shape_of, value_of};
use smallvec::{SmallVec, smallvec};
use spirel_grammar::{ExtSet, GlslOp, Op, Version};
use spirel_ir::{Changes, Id};

/// The largest aggregate that a chain of inserts is written out for.
const MOST_PARTS: u32 = 32;

impl Simplifier<'_> {
    /// The zero of a type, written the way that folding writes constants.
    pub(super) fn zero(&mut self, ty: Id) -> Id {
        if shape_of(self.ctx, ty).is_some() { self.ctx.constant(ty, 0) } else { self.ctx.null(ty) }
    }

    pub(super) fn fold_extract(&mut self, inst: Id) -> Option<Folded> {
        let (ctx, ty) = (&*self.ctx, self.ctx.ty(inst));
        let (mut value, mut path) = (ctx.arg(inst, 0), Path::from_slice(&ctx.words(inst)[1..]));
        for _ in 0..MOST_STEPS {
            if path.is_empty() {
                return Some(Folded::Value(value));
            }
            value = match look_through(ctx, value, &mut path).or_else(|| self.mixed_from(value, path[0])) {
                Some(source) => source,
                // The layouts differ, but a number is a number in both.
                None if ctx.op(value) == Op::CopyLogical && ctx.is_plain_type(ty) => ctx.arg(value, 0),
                None => break,
            };
        }
        if is_undefined_part(ctx, value, &path) {
            return Some(Folded::Value(self.ctx.undef(ty)));
        }
        if ctx.op(value) == Op::ConstantNull && (self.facts.is_full_type(ctx, ty) || !ctx.is_plain_type(ty)) {
            return Some(Folded::Value(self.zero(ty)));
        }
        if path.is_empty() {
            return Some(Folded::Value(value));
        }
        (self.jobs.algebra && value != ctx.arg(inst, 0))
            .then(|| self.become_op(inst, Op::CompositeExtract, &[value], &path))?
    }

    /// The operand that a mix takes one lane from entirely.
    fn mixed_from(&self, value: Id, lane: u32) -> Option<Id> {
        let ctx = &*self.ctx;
        (ctx.ext_inst(value)? == (ExtSet::Glsl, GlslOp::FMix.0)
            && self.facts.floats.of(ctx, value).allow(Liberties::ALL))
        .then_some(())?;
        let (mut weights, mut path) = (ctx.arg(value, 4), smallvec![lane]);
        while !path.is_empty()
            && let Some(source) = look_through(ctx, weights, &mut path)
        {
            weights = source;
        }
        let weight = value_of(ctx, weights).map(|weight| weight.shape.scalar.to_f64(weight.lanes[0]))?;
        [0.0, 1.0].iter().position(|&end| end == weight).map(|side| ctx.arg(value, 2 + side))
    }

    pub(super) fn fold_dynamic(&mut self, inst: Id) -> Option<Folded> {
        let (ctx, vector) = (&*self.ctx, self.ctx.arg(inst, 0));
        let lane = index_within(ctx, ctx.ty(vector), ctx.args(inst).next_back()?)?;
        match ctx.op(inst) {
            Op::VectorExtractDynamic => self.become_op(inst, Op::CompositeExtract, &[vector], &[lane]),
            _ => self.become_op(inst, Op::CompositeInsert, &[ctx.arg(inst, 1), vector], &[lane]),
        }
    }

    /// Folds an instruction that puts a composite together.
    pub(super) fn fold_assembly(&mut self, inst: Id) -> Option<Folded> {
        let ty = self.ctx.ty(inst);
        match self.ctx.op(inst) {
            _ if self.ctx.op(ty) == Op::TypeVector => self.fold_vector(inst),
            Op::VectorShuffle => None,
            Op::CompositeInsert => self.fold_insert(inst),
            Op::CopyLogical => {
                let source = self.ctx.arg(inst, 0);
                let origin = (self.ctx.op(source) == Op::CopyLogical).then(|| self.ctx.arg(source, 0))?;
                if self.ctx.ty(origin) == ty {
                    Some(Folded::Value(origin))
                } else {
                    self.become_op(inst, Op::CopyLogical, &[origin], &[])
                }
            }
            _ if self.ctx.args(inst).all(|part| self.ctx.is_constant(part)) => {
                let parts: SmallVec<[Id; 8]> = self.ctx.args(inst).collect();
                let allowed = self.ctx.element_count(ty) == Some(parts.len() as u32)
                    || self.ctx.op(ty) == Op::TypeCooperativeMatrixKHR;
                let is_zero = |&part: &Id| {
                    self.ctx.op(part) == Op::ConstantNull
                        || value_of(self.ctx, part).is_some_and(|value| value.lanes.iter().all(|&bits| bits == 0))
                };
                // Zeros need no list.
                if self.jobs.control
                    && matches!(self.ctx.op(ty), Op::TypeStruct | Op::TypeArray)
                    && parts.iter().all(is_zero)
                {
                    return Some(Folded::Value(self.ctx.null(ty)));
                }
                allowed.then(|| Folded::Value(self.ctx.constant_composite(ty, &parts)))
            }
            _ if self.jobs.algebra => self.fold_reassembly(inst),
            _ => None,
        }
    }

    /// An aggregate made of another's parts, each in its place, is a copy of it.
    fn fold_reassembly(&mut self, inst: Id) -> Option<Folded> {
        let (ctx, ty) = (&*self.ctx, self.ctx.ty(inst));
        let extract_of = |part: Id| {
            Some(if ctx.op(part) == Op::CopyLogical { ctx.arg(part, 0) } else { part })
                .filter(|&part| ctx.op(part) == Op::CompositeExtract)
        };
        let first = extract_of(ctx.arg(inst, 0))?;
        let (source, prefix) = (ctx.arg(first, 0), &ctx.words(first)[1..ctx.arg_count(first) - 1]);
        let in_place = |(part, index): (Id, u32)| {
            extract_of(part).is_some_and(|part| {
                ctx.arg(part, 0) == source && ctx.words(part)[1..].split_last() == Some((&index, prefix))
            })
        };
        let source_type = prefix.iter().fold(ctx.ty(source), |ty, &index| ctx.element_type(ty, index));
        let same_kind =
            ctx.op(source_type) == ctx.op(ty) && ctx.element_count(source_type)? == ctx.element_count(ty)?;
        (same_kind && ctx.args(inst).zip(0..).all(in_place)).then_some(())?;
        let same_length =
            ctx.op(ty) == Op::TypeStruct || (ctx.op(ty) == Op::TypeArray && ctx.arg(ty, 1) == ctx.arg(source_type, 1));
        let prefix = Path::from_slice(prefix);
        match (source_type == ty, prefix.is_empty()) {
            (true, true) => Some(Folded::Value(source)),
            (true, false) => self.become_op(inst, Op::CompositeExtract, &[source], &prefix),
            (false, _) if !same_length || ctx.header.version < Version::new(1, 4) => None,
            (false, true) => self.become_op(inst, Op::CopyLogical, &[source], &[]),
            (false, false) => {
                let part = self.add(Op::CompositeExtract, source_type, &[source], &prefix);
                self.become_op(inst, Op::CopyLogical, &[part], &[])
            }
        }
    }

    /// An insert whose result has only known parts is a construct of them.
    fn fold_insert(&mut self, inst: Id) -> Option<Folded> {
        let (ctx, ty) = (&*self.ctx, self.ctx.ty(inst));
        let (object, base, path) = (ctx.arg(inst, 0), ctx.arg(inst, 1), Path::from_slice(&ctx.words(inst)[2..]));
        let puts_back =
            ctx.op(object) == Op::CompositeExtract && ctx.arg(object, 0) == base && ctx.words(object)[1..] == path[..];
        if puts_back || ctx.op(object) == Op::Undef {
            return Some(Folded::Value(base));
        }
        let all_constant = ctx.is_constant(object) && ctx.is_constant(base);
        let count =
            ctx.element_count(ty).filter(|&count| count <= MOST_PARTS && (all_constant || self.jobs.algebra))?;
        if path.len() > 1 {
            // Only constants are worth taking apart in depth.
            all_constant.then_some(())?;
            let part_type = ctx.element_type(ty, path[0]);
            let part = self.add(Op::CompositeExtract, part_type, &[base], &path[..1]);
            let part = self.add(Op::CompositeInsert, part_type, &[object, part], &path[1..]);
            return self.become_op(inst, Op::CompositeInsert, &[part, base], &path[..1]);
        }
        let mut parts: SmallVec<[Id; 8]> = smallvec![Id::NONE; count as usize];
        let mut link = inst;
        for _ in 0..MOST_STEPS {
            if ctx.op(link) != Op::CompositeInsert || ctx.arg_count(link) != 3 || !ctx.allows(link, Changes::FOLD) {
                break;
            }
            let part = parts.get_mut(ctx.literal(link, 2) as usize)?;
            *part = part.some().unwrap_or(ctx.arg(link, 0));
            link = ctx.arg(link, 1);
        }
        let rest_is_known = matches!(ctx.op(link), Op::Undef | Op::CompositeConstruct) || ctx.is_constant(link);
        (rest_is_known || parts.iter().all(|part| part.is_some())).then_some(())?;
        for (part, index) in parts.iter_mut().zip(0..).filter(|(part, _)| part.is_none()) {
            *part = self.add(Op::CompositeExtract, self.ctx.element_type(ty, index), &[link], &[index]);
        }
        self.become_op(inst, Op::CompositeConstruct, &parts, &[])
    }
}
