//! Matches rules against an instruction, and builds their results.

use super::TABLE;
use super::syntax::{KEYS, Key, NAMES, Node, Number, Rule};
use super::traits::Traits;
use crate::analysis::float::Liberties;
use crate::analysis::values::{constant_of, shape_of, splat_bits, value_of};
use crate::passes::simplify::{Folded, Simplifier};
use smallvec::{SmallVec, smallvec};
use spirel_eval::{Operation, Scalar, Shape, Value, evaluate};
use spirel_grammar::{Decoration, ExtSet, Op};
use spirel_ir::{Changes, Context, Id, Operand};

/// An instruction's operation, if rules can name it, and the position of its first operand.
#[inline]
pub(super) fn key_of(ctx: &Context, inst: Id) -> Option<(Key, usize)> {
    match ctx.op(inst) {
        Op::ExtInst => match ctx.ext_inst(inst)? {
            (ExtSet::Glsl, number) if (number as usize) < KEYS - 256 => Some((Key(256 + number as u16), 2)),
            _ => None,
        },
        op => (op.0 < 256).then_some((Key(op.0), 0)),
    }
}

impl Number {
    /// The bits in one lane, where `width` is that of the rule's result.
    pub(super) fn bits(self, scalar: Scalar, width: u8) -> u64 {
        match self {
            Number::Small(value) if scalar.is_float() => scalar.from_f64(value.into()),
            Number::Small(value) => value as u64 & scalar.mask(),
            Number::Min => scalar.sign_bit(),
            Number::Max => scalar.mask() >> 1,
            Number::Width => width.into(),
        }
    }
}

/// What every lane of a constant holds, with both zeros alike.
pub(super) fn number_in(ctx: &Context, constant: Id) -> Option<(u64, Scalar)> {
    let (bits, scalar) = (splat_bits(ctx, constant)?, shape_of(ctx, ctx.ty(constant))?.scalar);
    Some((if scalar.is_float() && bits == scalar.sign_bit() { 0 } else { bits }, scalar))
}

/// One attempt to match a pattern.
#[derive(Clone, Copy)]
struct Match {
    bound: [Id; NAMES],
    /// Bit `n` swaps the operands of the `n`th commutative operation met.
    swaps: u32,
    commutative_met: u32,
    liberties: Liberties,
    /// How many of the inner instructions have no other use.
    freed: u8,
    relaxed: bool,
    /// The outermost instruction, and whether all others have the same float controls as it.
    root: Id,
    agree: bool,
}

impl Match {
    /// The rest of the pattern, if its first term matches `value`.
    fn term<'n>(&mut self, simplifier: &Simplifier, nodes: &'n [Node], value: Id, inner: bool) -> Option<&'n [Node]> {
        let (ctx, mut rest) = (&*simplifier.ctx, &nodes[1..]);
        match nodes[0] {
            Node::Constant(_) | Node::Number(_) if !ctx.is_constant(value) => return None,
            Node::Any(name) | Node::Constant(name) => {
                let before = std::mem::replace(&mut self.bound[name as usize], value);
                return (before.is_none() || before == value || same_constant(ctx, before, value)).then_some(rest);
            }
            Node::Number(number) => {
                let (bits, scalar) = number_in(ctx, value)?;
                return (number.bits(scalar, 0) == bits).then_some(rest);
            }
            Node::Apply(key, count) => {
                let (_, first) =
                    key_of(ctx, value).filter(|found| found.0 == key && ctx.allows(value, Changes::FOLD))?;
                self.liberties = self.liberties.within(simplifier.facts.floats.of(ctx, value));
                self.freed += u8::from(inner && simplifier.has_one_use(value));
                self.relaxed &= ctx.has_decoration(value, Decoration::RelaxedPrecision);
                self.agree &= !(ctx.is_decorated(value) || ctx.is_decorated(self.root))
                    || ctx.decorations_agree(self.root, value);
                let swap = if key.is_commutative() { (self.swaps >> self.commutative_met & 1) as usize } else { 0 };
                self.commutative_met += u32::from(key.is_commutative());
                for index in 0..count as usize {
                    rest = self.term(simplifier, rest, ctx.arg(value, first + (index ^ swap)), true)?;
                }
            }
            Node::End => unreachable!("a pattern is whole"),
        }
        Some(rest)
    }
}

fn same_constant(ctx: &Context, a: Id, b: Id) -> bool {
    ctx.is_constant(a) && ctx.is_constant(b) && value_of(ctx, a).is_some_and(|a| Some(a) == value_of(ctx, b))
}

/// A term of a guard or result.
#[derive(Clone)]
enum Built {
    Value(Id),
    /// Not declared yet, so that a rule that fails leaves nothing behind.
    Constant(Id, Value),
    /// It takes its type from its neighbours.
    Number(Number),
    Operation(Id, Key, Vec<Built>),
}

/// The shape of an operation's result in a rule, given that of its first operand.
pub(super) fn result_shape(key: Key, operand: Shape) -> Shape {
    let compares = [spirel_ir::Traits::COMPARES_INTEGERS, spirel_ir::Traits::COMPARES_FLOATS];
    if compares.into_iter().any(|wanted| key.traits().has(wanted)) {
        Shape { scalar: Scalar::Bool, ..operand }
    } else {
        operand
    }
}

/// Computes a constant term, unless it is undefined or a float leaves the normal range.
pub(super) fn compute(key: Key, shape: Shape, args: &[Value]) -> Option<Value> {
    let value = evaluate(key.operation(), shape, args)?;
    let scalar = shape.scalar;
    let smallest = scalar.is_float().then(|| match scalar.width() {
        16 => 6.103515625e-5,
        32 => f32::MIN_POSITIVE.into(),
        _ => f64::MIN_POSITIVE,
    });
    let may_be_zero = !matches!(Op(key.0), Op::FMul | Op::FDiv);
    let is_normal =
        |number: f64, smallest: f64| number.is_finite() && (number.abs() >= smallest || number == 0.0 && may_be_zero);
    smallest
        .is_none_or(|smallest| value.lanes.iter().all(|&lane| is_normal(scalar.to_f64(lane), smallest)))
        .then_some(value)
}

/// Whether two floats nearly cancel in their sum or difference, or one vanishes in it. Shaders round by
/// adding a large constant and taking it away again.
fn loses_a_term(left: &Value, right: &Value, sum: &Value) -> bool {
    (0..sum.lanes.len()).any(|lane| {
        let [left, right, sum] = [left, right, sum].map(|value| value.shape.scalar.to_f64(value.lanes[lane]).abs());
        let (larger, smaller) = (left.max(right), left.min(right));
        smaller > 0.0 && (sum < larger / 1024.0 || smaller < larger / 65536.0)
    })
}

impl Simplifier<'_> {
    /// Applies the first rule that fits.
    #[inline]
    pub(crate) fn apply_rules(&mut self, inst: Id) -> Option<Folded> {
        let key = key_of(self.ctx, inst)?.0.0 as usize;
        let (rules, starts) = &TABLE;
        self.apply_first(&rules[starts[key] as usize..starts[key + 1] as usize], inst)
    }

    /// The same among these rules, which are for the instruction's operation.
    #[inline]
    pub(super) fn apply_first(&mut self, rules: &[Rule], inst: Id) -> Option<Folded> {
        let (key, first) = key_of(self.ctx, inst).filter(|_| !rules.is_empty())?;
        let traits = Traits::of(self.ctx, [self.ctx.arg(inst, first), self.ctx.arg(inst, first + 1)]);
        let swapped = if key.is_commutative() { traits.swapped() } else { traits };
        rules.iter().find_map(|rule| match (traits.include(rule.operands), swapped.include(rule.operands)) {
            (false, false) => None,
            (straight, crossed) => self.apply_rule(rule, inst, straight, crossed),
        })
    }

    /// Tries the operands in the order that they have if `straight`, and in the other if `crossed`.
    #[inline(never)]
    fn apply_rule(&mut self, rule: &Rule, inst: Id, straight: bool, crossed: bool) -> Option<Folded> {
        let mut swaps = u32::from(!straight);
        loop {
            let (bound, liberties) = ([Id::NONE; NAMES], Liberties::ALL);
            let mut found =
                Match { bound, swaps, commutative_met: 0, liberties, freed: 0, relaxed: true, root: inst, agree: true };
            let fits = found.term(self, &rule.pattern, inst, false).is_some();
            // Rewriting to several instructions must free more than it adds, or at least as many.
            let granted =
                if self.jobs.trusts_operands { found.liberties.and(Liberties::DEFINED) } else { found.liberties };
            let applies = fits && granted.allow(rule.needs) && (rule.added == 0 || found.freed > rule.added);
            if applies && let Some(folded) = self.build_result(rule, &found, inst) {
                return Some(folded);
            }
            // Swap at the last operation met that was not swapped yet.
            let last =
                (!swaps & ((1 << found.commutative_met) - 1)).checked_ilog2().filter(|&last| crossed || last > 0)?;
            swaps = swaps & ((1 << last) - 1) | 1 << last;
        }
    }

    fn build_result(&mut self, rule: &Rule, found: &Match, inst: Id) -> Option<Folded> {
        let ty = self.ctx.ty(inst);
        let width = shape_of(self.ctx, ty)?.scalar.width();
        let mut guards = &rule.guards[..];
        while guards[0] != Node::End {
            let Built::Constant(_, verdict) = self.plan(&mut guards, found, width)? else { return None };
            verdict.lanes.iter().all(|&lane| lane == 1).then_some(())?;
        }
        let result = self.plan(&mut &rule.result[..], found, width)?;
        let Built::Operation(_, key, args) = self.typed(result.clone(), ty, width)? else {
            let value = self.realize(self.typed(result, ty, width)?, inst, Some(ty))?;
            return Some(self.with_type_of(inst, value));
        };
        // The new operation takes over work of the inner ones, under the controls of the outermost.
        found.agree.then_some(())?;
        let operands = self.realize_operands(key, ty, args, inst)?;
        self.ctx.rewrite_mixed(inst, if key.0 < 256 { Op(key.0) } else { Op::ExtInst }, operands);
        self.ctx.forget_promises(inst);
        // A new integer constant may not fit in 16 bits.
        let stays_relaxed = found.relaxed && self.ctx.is_float_type(ty);
        self.ctx.retain_decorations(inst, |decorated| stays_relaxed || decorated.kind != Decoration::RelaxedPrecision);
        Some(Folded::Rewritten)
    }

    /// Gives a number the type `ty`.
    fn typed(&self, term: Built, ty: Id, width: u8) -> Option<Built> {
        let Built::Number(number) = term else { return Some(term) };
        let shape = shape_of(self.ctx, ty)?;
        Some(Built::Constant(ty, Value { shape, lanes: smallvec![number.bits(shape.scalar, width); shape.lanes()] }))
    }

    /// Reads one term off `nodes`, computing what is constant.
    fn plan(&self, nodes: &mut &[Node], found: &Match, width: u8) -> Option<Built> {
        let ctx = &*self.ctx;
        let (key, count) = match *nodes.split_off_first()? {
            Node::Any(name) => return Some(Built::Value(found.bound[name as usize])),
            Node::Constant(name) => {
                let constant = found.bound[name as usize];
                return Some(Built::Constant(ctx.ty(constant), value_of(ctx, constant)?));
            }
            Node::Number(number) => return Some(Built::Number(number)),
            Node::Apply(key, count) => (key, count),
            Node::End => return None,
        };
        let args: SmallVec<[Built; 3]> = (0..count).map(|_| self.plan(nodes, found, width)).collect::<Option<_>>()?;
        let ty = args.iter().find_map(|arg| match arg {
            Built::Value(value) => Some(ctx.ty(*value)),
            Built::Constant(ty, _) | Built::Operation(ty, ..) => Some(*ty),
            Built::Number(_) => None,
        })?;
        let args: SmallVec<[Built; 3]> =
            args.into_iter().map(|arg| self.typed(arg, ty, width)).collect::<Option<_>>()?;
        let constants =
            args.iter().map(|arg| if let Built::Constant(_, value) = arg { Some(value.clone()) } else { None });
        match constants.collect::<Option<SmallVec<[Value; 3]>>>() {
            Some(values) => {
                let value = compute(key, result_shape(key, values[0].shape), &values)?;
                let cancels = matches!(Op(key.0), Op::FAdd | Op::FSub) && loses_a_term(&values[0], &values[1], &value);
                (self.jobs.trusts_operands || !cancels).then_some(Built::Constant(ty, value))
            }
            None => Some(Built::Operation(ty, key, args.into_vec())),
        }
    }

    /// Declares or emits a term. A constant takes the type `wanted`, if there is one.
    fn realize(&mut self, term: Built, inst: Id, wanted: Option<Id>) -> Option<Id> {
        match term {
            Built::Value(value) => Some(value),
            Built::Constant(ty, value) => constant_of(self.ctx, &self.facts, wanted.unwrap_or(ty), &value.lanes),
            Built::Number(_) => None,
            Built::Operation(ty, key, args) => {
                let operands = self.realize_operands(key, ty, args, inst)?;
                let added = self.ctx.create_mixed(if key.0 < 256 { Op(key.0) } else { Op::ExtInst }, ty, operands);
                self.ctx.copy_decorations(inst, added, |decorated| {
                    matches!(decorated.kind, Decoration::FPFastMathMode | Decoration::NoContraction)
                });
                Some(self.emit(added))
            }
        }
    }

    fn realize_operands(&mut self, key: Key, ty: Id, args: Vec<Built>, inst: Id) -> Option<SmallVec<[Operand; 5]>> {
        let mut operands = SmallVec::new();
        // Other integer operations take operands of either signedness.
        let mut exact_type = matches!(Op(key.0), Op::UDiv | Op::UMod).then_some(ty);
        if let Operation::Glsl(op) = key.operation() {
            operands.extend([Operand::Id(self.ctx.require_import(ExtSet::Glsl)), Operand::Literal(op.0)]);
            exact_type = Some(ty);
        }
        for arg in args {
            let value = self.realize(arg, inst, exact_type)?;
            exact_type.is_none_or(|ty| ty == self.ctx.ty(value)).then_some(())?;
            operands.push(Operand::Id(value));
        }
        Some(operands)
    }
}
