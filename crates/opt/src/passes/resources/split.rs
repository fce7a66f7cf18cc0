//! Gives each element of an array or struct of resources a variable and a binding of its own.

use super::{is_buffer, slot_of};
use crate::analysis::survey::{entries, number, variables};
use crate::editor::Session;
use crate::editor::declarations::{Names, add_variable, replace_variables, set_number};
use crate::error::Outcome;
use crate::passes::variables::relocate::{Located, Part, constant_index, relocate};
use rustc_hash::{FxHashMap, FxHashSet};
use spirel_grammar::{Decoration, Op};
use spirel_ir::{Context, Id, Operand, Section, Table};

/// About what a variable takes with its name and decorations, in words.
const VARIABLE_WORDS: usize = 16;

/// Which levels are taken apart.
#[derive(Clone, Copy)]
pub(crate) struct Levels {
    pub arrays: bool,
    /// Structs, and the arrays around them.
    pub structs: bool,
}

struct Splitter {
    splits: Table<bool>,
    /// How many bindings each array and struct of resources takes.
    widths: FxHashMap<Id, u64>,
    names: Names,
    made: FxHashMap<(Id, Vec<u32>), Id>,
    parts: FxHashMap<Id, Vec<Id>>,
}

pub(crate) fn split_descriptors(s: &mut Session, levels: Levels) -> Outcome {
    let mut splitter = Splitter::new(s.ctx, levels);
    let mut wholes = variables(s.ctx);
    wholes.retain(|&id| slot_of(s.ctx, id).is_some() && splitter.splits.get(s.ctx.pointee_of(id)));
    let listed: FxHashSet<Id> = entries(s.ctx).into_iter().flat_map(|entry| s.ctx.interface(entry)).collect();
    splitter.parts.extend(wholes.iter().map(|&variable| (variable, Vec::new())));
    for &variable in &wholes {
        if s.options.preserve_bindings || listed.contains(&variable) {
            splitter.make_all(s, variable)?;
        }
    }
    let wholes = wholes.iter().map(|&variable| Part::whole(s.ctx, variable)).collect();
    relocate(s, wholes, &mut |b, part| splitter.locate(b, part.variable, &part.indices))?;
    replace_variables(s.ctx, &splitter.parts);
    // A buffer must follow its counter.
    s.ctx.sort_globals();
    Ok(())
}

fn count_of(ctx: &Context, variable: Id, ty: Id) -> Result<u32, String> {
    ctx.element_count(ty).ok_or_else(|| format!("specialization decides the length of {}", ctx.describe(variable)))
}

impl Splitter {
    fn new(ctx: &Context, levels: Levels) -> Splitter {
        let (splits, widths, made, parts) = Default::default();
        let mut this = Splitter { splits, widths, names: Names::new(ctx), made, parts };
        for &ty in ctx.section(Section::Globals) {
            let (splits, width) = match ctx.op(ty) {
                Op::TypeArray => {
                    let (element, count) = (ctx.arg(ty, 0), ctx.element_count(ty).unwrap_or(1));
                    (levels.arrays || this.splits.get(element), this.width(element).saturating_mul(count.into()))
                }
                Op::TypeStruct if !is_buffer(ctx, ty) => (levels.structs, this.width_of_first(ctx, ty, u32::MAX)),
                _ => continue,
            };
            this.splits.set(ty, splits);
            this.widths.insert(ty, width);
        }
        this
    }

    fn width(&self, ty: Id) -> u64 {
        self.widths.get(&ty).copied().unwrap_or(1)
    }

    fn width_of_first(&self, ctx: &Context, ty: Id, count: u32) -> u64 {
        match ctx.op(ty) {
            Op::TypeStruct => ctx.args(ty).take(count as usize).map(|ty| self.width(ty)).fold(0, u64::saturating_add),
            _ => self.width(ctx.arg(ty, 0)).saturating_mul(count.into()),
        }
    }

    fn make_all(&mut self, s: &mut Session, variable: Id) -> Outcome {
        let mut pending = vec![(s.ctx.pointee_of(variable), Vec::new())];
        while let Some((ty, path)) = pending.pop() {
            if !self.splits.get(ty) {
                self.part(s.ctx, variable, path)?;
                continue;
            }
            let count = count_of(s.ctx, variable, ty)?;
            if !s.budget.spend(count as usize * (VARIABLE_WORDS + path.len())) {
                return Err(format!("{} has too many elements", s.ctx.describe(variable)));
            }
            pending.extend((0..count).rev().map(|at| (s.ctx.element_type(ty, at), [&path[..], &[at]].concat())));
        }
        Ok(())
    }

    fn locate(&mut self, ctx: &mut Context, variable: Id, indices: &[Id]) -> Located {
        let (mut ty, mut path) = (ctx.pointee_of(variable), Vec::new());
        while self.splits.get(ty) {
            let Some(&index) = indices.get(path.len()) else { return Ok(None) };
            let index = constant_index(ctx, variable, index, count_of(ctx, variable, ty)?)?;
            ty = ctx.element_type(ty, index);
            path.push(index);
        }
        let rest = indices[path.len()..].to_vec();
        Ok(Some((self.part(ctx, variable, path)?, rest)))
    }

    fn part(&mut self, ctx: &mut Context, variable: Id, path: Vec<u32>) -> Result<Id, String> {
        let key = (variable, path);
        if let Some(&part) = self.made.get(&key) {
            return Ok(part);
        }
        let mut offset = 0u64;
        let (mut ty, mut suffix, mut inherited) = (ctx.pointee_of(variable), Vec::new(), Vec::new());
        for &index in &key.1 {
            offset = offset.saturating_add(self.width_of_first(ctx, ty, index));
            match (ctx.op(ty), self.names.get(ty, Some(index))) {
                (Op::TypeStruct, Some(name)) => suffix.extend([b".", name].concat()),
                (Op::TypeStruct, None) => suffix.extend(format!(".{index}").bytes()),
                _ => suffix.extend(format!("[{index}]").bytes()),
            }
            inherited.extend(ctx.decorations(ty).filter(|found| found.member == Some(index)).map(|found| found.source));
            ty = ctx.element_type(ty, index);
        }
        let part = add_variable(ctx, ctx.class_of(variable), ty);
        ctx.share_decorations(variable, part);
        for kind in [Decoration::Binding, Decoration::InputAttachmentIndex, Decoration::Location] {
            let Some(first) = number(ctx, variable, kind) else { continue };
            let own = offset.saturating_add(first.into()).try_into();
            set_number(
                ctx,
                part,
                kind,
                own.map_err(|_| format!("the bindings of {} pass 2^32", ctx.describe(variable)))?,
            );
        }
        inherited.into_iter().for_each(|source| ctx.redecorate(part, None, source));
        self.names.derive(ctx, variable, part, &suffix);
        self.parts.entry(variable).or_default().push(part);
        self.made.insert(key.clone(), part);
        let counter = ctx
            .decorations(part)
            .find(|found| found.kind == Decoration::CounterBuffer)
            .map(|found| ctx.arg(found.source, 2));
        if let Some(counter) = counter.filter(|counter| self.parts.contains_key(counter)) {
            let own = self.part(ctx, counter, key.1)?;
            ctx.retain_decorations(part, |found| found.kind != Decoration::CounterBuffer);
            ctx.annotate(part, Op::DecorateId, [Operand::Literal(Decoration::CounterBuffer.0), Operand::Id(own)]);
        }
        Ok(part)
    }
}
