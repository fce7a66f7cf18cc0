//! Puts other values in the place of operands. This is what ties new code into what a module computes.

use super::{Effect, Transform, effect};
use crate::build::Build;
use crate::facts::Fact;
use crate::picker::Picker;
use crate::place::{Site, Use};
use crate::variant::{Ref, Variant};
use spirel_grammar::Op;
use spirel_ir::Id;

/// A use of `old`, or of a synonym of it, at which `new` is available.
fn site_for(p: &mut Picker, old: Id, new: Id) -> Option<Use> {
    let (v, home) = (p.v, p.v.parent(new));
    require!(v.op(home) == Op::Label && v.is_placed(new));
    let is_old = |value: Id| value != new && v.facts.are_equal(value, old);
    let users = v.function_insts(v.parent(home)).filter(|&user| v.args(user).any(is_old));
    let sites = users.flat_map(|user| v.sites_of(user));
    let fits = |site: &Site| is_old(site.value) && v.is_available(new, site.spot);
    p.among(sites.filter(fits).take(4)).map(|site| v.name_site(site))
}

record! {
    /// Uses a synonym.
    ReplaceIdWithSynonym { at: Use, synonym: Ref }
}

impl Transform for ReplaceIdWithSynonym {
    fn propose(p: &mut Picker) -> Option<Self> {
        // The newest classes are the least likely to be in use already.
        let classes = &p.v.facts.classes;
        let newest = if p.coin() { classes.len().min(8) } else { classes.len() };
        let class = classes.iter().nth_back(p.below(newest) as usize)?;
        let synonym = p.one_of(&class[1..])?;
        Some(ReplaceIdWithSynonym { at: site_for(p, synonym, synonym)?, synonym: p.v.name_of(synonym) })
    }

    fn prepare(&self, v: &Variant) -> Option<Effect> {
        let (site, synonym) = (v.site(self.at)?, v.get(self.synonym)?);
        require!(synonym != site.value && v.facts.are_equal(synonym, site.value) && v.is_available(synonym, site.spot));
        effect(move |v| v.ctx.set_arg(site.user, site.operand, synonym))
    }
}

record! {
    /// Extracts a value from a composite that is known to hold it.
    ReplaceIdWithComponent { at: Use, composite: Ref, index: u32 }
}

impl Transform for ReplaceIdWithComponent {
    fn propose(p: &mut Picker) -> Option<Self> {
        let known = p.one_of(&p.v.facts.components)?;
        let at = site_for(p, known.value, known.composite)?;
        Some(ReplaceIdWithComponent { at, composite: p.v.name_of(known.composite), index: known.index })
    }

    fn prepare(&self, v: &Variant) -> Option<Effect> {
        let (site, index) = (v.site(self.at)?, self.index);
        let composite = v.firm_value(self.composite, site.spot)?;
        require!(v.facts.are_equal(v.facts.component(composite, index)?, site.value));
        effect(move |v| {
            let part = v.substitute(site, |b| b.extract(composite, &[index]));
            v.equate(part, site.value);
        })
    }
}

record! {
    /// Reads a number from a uniform that is known to hold it, or makes a boolean by testing one.
    ReplaceConstantWithUniform { at: Use, variable: Ref, index: Vec<u32> }
}

impl Transform for ReplaceConstantWithUniform {
    fn propose(p: &mut Picker) -> Option<Self> {
        let v = p.v;
        let known = v.facts.uniforms.get(p.below(v.facts.uniforms.len()) as usize)?;
        let fits = |value: Id| {
            v.bool_value(value).is_some() || (v.ty(value) == known.ty && v.scalar_bits(value) == Some(known.bits))
        };
        let at = v.name_site(p.site(&fits)?);
        Some(ReplaceConstantWithUniform { at, variable: v.name_of(known.variable), index: known.path.clone() })
    }

    fn prepare(&self, v: &Variant) -> Option<Effect> {
        let (site, variable) = (v.site(self.at)?, v.get(self.variable)?);
        let known =
            v.facts.uniforms.iter().find(|known| known.variable == variable && known.path == self.index)?.clone();
        let test = match (v.bool_value(site.value), known.equality(v)?) {
            (Some(true), equal) => Some(equal),
            (Some(false), equal) => Some(if equal == Op::IEqual { Op::INotEqual } else { Op::FOrdNotEqual }),
            (None, _) if v.ty(site.value) == known.ty && v.scalar_bits(site.value) == Some(known.bits) => None,
            (None, _) => return None,
        };
        effect(move |v| {
            let value = known.read(v, site.spot.block, site.spot.index, test);
            v.ctx.set_arg(site.user, site.operand, value);
            v.equate(value, site.value);
        })
    }
}

choices!(Truth {
    OrIsNotZero,
    AndIsAtMostMask,
    NeighboursMultiplyToEven,
    SquareIsZeroOrOneModuloFour,
    OrIsAtLeastItself
});

/// How many first parts lead from a read-only variable to a 32-bit scalar.
fn depth_of_word(v: &Variant, variable: Id) -> Option<usize> {
    require!(v.op(variable) == Op::Variable && v.is_read_only(variable));
    let first_part = |&ty: &Id| v.element_count(ty).map(|_| v.element_type(ty, 0));
    std::iter::successors(Some(v.pointee(v.ty(variable))), first_part).position(|ty| v.is_word(ty))
}

record! {
    /// Makes a boolean by a comparison that comes out the same for every number. The number is a value, the
    /// first scalar of a read-only variable, or failing both the mask.
    ReplaceConstantWithComparison { at: Use, source: Ref, truth: Truth, mask: u32 }
}

impl Transform for ReplaceConstantWithComparison {
    fn propose(p: &mut Picker) -> Option<Self> {
        let v = p.v;
        let site = p.site(&|value| matches!(v.op(value), Op::ConstantTrue | Op::ConstantFalse))?;
        let is_varying =
            |value: Id| v.is_word(v.ty(value)) && v.op(value) == Op::Load && v.is_firm(value) && v.is_defined(value);
        let sources = [p.value(site.spot, &is_varying), p.pointer(site.spot, &|id| depth_of_word(v, id).is_some())];
        let source = p.among(sources.into_iter().flatten()).map_or(Ref::NONE, |source| v.name_of(source));
        Some(ReplaceConstantWithComparison {
            at: v.name_site(site),
            source,
            truth: p.one_of(Truth::ALL)?,
            mask: p.word(),
        })
    }

    fn prepare(&self, v: &Variant) -> Option<Effect> {
        let (site, truth, mask) = (v.site(self.at)?, self.truth, self.mask);
        let holds = v.bool_value(site.value)?;
        let value = v.firm_value(self.source, site.spot).filter(|&value| v.is_word(v.ty(value)) && v.is_defined(value));
        let variable = v.pointer(self.source, site.spot).and_then(|id| Some((id, depth_of_word(v, id)?)));
        effect(move |v| {
            let (zero, mask) = (v.ctx.constant_u32(0), v.ctx.constant_u32(mask | 1));
            let result = v.substitute(site, |b| {
                let mut number = value.unwrap_or(mask);
                if let Some((variable, depth)) = variable {
                    let pointer = if depth == 0 { variable } else { b.access(variable, &vec![zero; depth]) };
                    number = b.load(pointer);
                }
                if b.ty(number) != b.ty(zero) {
                    number = b.add(Op::Bitcast, b.ty(zero), &[number], &[]);
                }
                let (left, right, ops) = match truth {
                    Truth::OrIsNotZero => (b.apply(Op::BitwiseOr, &[number, mask]), zero, [Op::IEqual, Op::INotEqual]),
                    Truth::AndIsAtMostMask => {
                        (b.apply(Op::BitwiseAnd, &[number, mask]), mask, [Op::UGreaterThan, Op::ULessThanEqual])
                    }
                    Truth::OrIsAtLeastItself => {
                        (b.apply(Op::BitwiseOr, &[number, mask]), number, [Op::ULessThan, Op::UGreaterThanEqual])
                    }
                    Truth::NeighboursMultiplyToEven | Truth::SquareIsZeroOrOneModuloFour => {
                        let is_square = truth == Truth::SquareIsZeroOrOneModuloFour;
                        let other = if is_square { number } else { b.apply_bits(Op::IAdd, number, 1) };
                        let product = b.apply(Op::IMul, &[number, other]);
                        (
                            b.apply_bits(Op::BitwiseAnd, product, 1 + u64::from(is_square)),
                            zero,
                            [Op::INotEqual, Op::IEqual],
                        )
                    }
                };
                b.compare(ops[usize::from(holds)], left, right)
            });
            v.equate(result, site.value);
        })
    }
}

fn replace_by_filler(v: &Variant, site: Site, filler: Ref) -> Option<Effect> {
    let filler = v.filler(filler, v.ty(site.value), site.spot).filter(|&filler| filler != site.value)?;
    effect(move |v| v.ctx.set_arg(site.user, site.operand, filler))
}

record! {
    /// Uses any value in the place of an irrelevant one.
    ReplaceIrrelevantId { at: Use, value: Ref }
}

impl Transform for ReplaceIrrelevantId {
    fn propose(p: &mut Picker) -> Option<Self> {
        let v = p.v;
        let site = p.site(&|value| v.facts.has(value, Fact::Irrelevant))?;
        Some(ReplaceIrrelevantId { at: v.name_site(site), value: p.filler(site.spot, v.ty(site.value)) })
    }

    fn prepare(&self, v: &Variant) -> Option<Effect> {
        replace_by_filler(v, v.site(self.at).filter(|site| v.facts.has(site.value, Fact::Irrelevant))?, self.value)
    }
}

record! {
    /// Gives a phi any value from a predecessor that never runs.
    ReplaceDeadPhiInput { at: Use, value: Ref }
}

impl Transform for ReplaceDeadPhiInput {
    fn propose(p: &mut Picker) -> Option<Self> {
        let v = p.v;
        let is_dead = |block: Id| v.facts.has(block, Fact::Dead) || v.facts.has(v.parent(block), Fact::Dead);
        let phi = v.get(p.inst(&|id| v.op(id) == Op::Phi && v.incoming(id).any(|(_, from)| is_dead(from)))?)?;
        let site = v.site_of(phi, 2 * v.incoming(phi).position(|(_, from)| is_dead(from))?)?;
        Some(ReplaceDeadPhiInput { at: v.name_site(site), value: p.filler(site.spot, v.ty(phi)) })
    }

    fn prepare(&self, v: &Variant) -> Option<Effect> {
        replace_by_filler(
            v,
            v.site(self.at).filter(|site| v.op(site.user) == Op::Phi && v.is_dead(site.spot))?,
            self.value,
        )
    }
}
