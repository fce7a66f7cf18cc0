//! Evaluates both sides of every rule, and has the engine apply each.

use super::SOURCES;
use super::engine::{compute, result_shape};
use super::syntax::{Key, NAMES, Node, Rule, compile_rule};
use crate::Options;
use crate::analysis::float::Liberties;
use crate::analysis::values::{operation_of, shape_of, value_of};
use crate::editor::Session;
use crate::passes::simplify::{Folded, Jobs, Simplifier};
use rand::{Rng, SeedableRng, seq::IndexedRandom};
use rand_chacha::ChaCha8Rng;
use spirel_eval::{Kernel, LaneKernel, Operation, Scalar, Shape, Value, evaluate};
use spirel_grammar::{Capability, ExtSet, FunctionControl, Op, Version};
use spirel_ir::{Builder, Context, Id, Loc};

type Sample = [u64; NAMES];

/// A term with its types worked out.
enum Term {
    Name(usize, Scalar, bool),
    Bits(u64, Scalar),
    Apply(Key, Scalar, LaneKernel, Vec<Term>),
}

/// Every lane is alike, so these act as a product of scalars.
fn lane_operation(key: Key) -> Operation {
    match key.operation() {
        Operation::Core(Op::VectorTimesScalar | Op::Dot) => Operation::Core(Op::FMul),
        other => other,
    }
}

fn kernel(key: Key, operands: &[Scalar]) -> Option<(Scalar, LaneKernel)> {
    let shapes: Vec<Shape> = operands.iter().map(|&scalar| Shape::vector(scalar, 1)).collect();
    let result = result_shape(key, shapes[shapes.len() - 1]);
    Some((result.scalar, Kernel::new(lane_operation(key), None, result, &shapes)?.per_lane()?))
}

/// Reads a term in which numbers are of type `number`. `None` if its operations do not take those.
fn read(nodes: &mut &[Node], wanted: Scalar, number: Scalar) -> Option<Term> {
    Some(match *nodes.split_off_first()? {
        Node::Any(name) => Term::Name(name.into(), wanted, false),
        Node::Constant(name) => Term::Name(name.into(), wanted, true),
        Node::Number(value) => Term::Bits(value.bits(wanted, number.width()), wanted),
        Node::Apply(key, count) => {
            let mut operands = vec![
                if matches!(
                    Op(key.0),
                    Op::LogicalEqual | Op::LogicalNotEqual | Op::LogicalOr | Op::LogicalAnd | Op::LogicalNot
                ) {
                    Scalar::Bool
                } else {
                    number
                };
                count.into()
            ];
            if key.0 == Op::Select.0 {
                operands[0] = Scalar::Bool;
            }
            let (result, kernel) = kernel(key, &operands)?;
            Term::Apply(
                key,
                result,
                kernel,
                operands.iter().map(|&operand| read(nodes, operand, number)).collect::<Option<_>>()?,
            )
        }
        Node::End => return None,
    })
}

impl Term {
    fn scalar(&self) -> Scalar {
        let (Term::Name(_, scalar, _) | Term::Bits(_, scalar) | Term::Apply(_, scalar, ..)) = self;
        *scalar
    }

    fn is_constant(&self) -> bool {
        match self {
            Term::Name(.., constant) => *constant,
            Term::Bits(..) => true,
            Term::Apply(.., args) => args.iter().all(Term::is_constant),
        }
    }

    fn names(&self, found: &mut Vec<(usize, Scalar)>) {
        match self {
            Term::Name(name, scalar, _) if !found.contains(&(*name, *scalar)) => found.push((*name, *scalar)),
            Term::Apply(.., args) => args.iter().for_each(|arg| arg.names(found)),
            _ => {}
        }
    }

    /// The value, or `None` where it is undefined. `seen` gets every float on the way.
    fn value(&self, sample: &Sample, seen: &mut impl FnMut(f64)) -> Option<u64> {
        let bits = match self {
            Term::Name(name, ..) => sample[*name],
            Term::Bits(bits, _) => *bits,
            Term::Apply(.., kernel, args) => {
                let mut operands = [0; 4];
                for (operand, arg) in operands.iter_mut().zip(args) {
                    *operand = arg.value(sample, seen)?;
                }
                kernel.apply(operands)?
            }
        };
        if self.scalar().is_float() {
            seen(self.scalar().to_f64(bits));
        }
        Some(bits)
    }

    /// Whether the engine would accept the constants that the term computes.
    fn is_computable(&self, sample: &Sample) -> bool {
        let Term::Apply(key, scalar, _, args) = self else { return true };
        let value = |arg: &Term| {
            Some(Value { shape: Shape::vector(arg.scalar(), 1), lanes: [arg.value(sample, &mut |_| {})?][..].into() })
        };
        let computes = || match scalar.is_float() {
            true => args
                .iter()
                .map(value)
                .collect::<Option<Vec<_>>>()
                .and_then(|args| compute(*key, Shape::vector(*scalar, 1), &args))
                .is_some(),
            false => self.value(sample, &mut |_| {}).is_some(),
        };
        args.iter().all(|arg| arg.is_computable(sample)) && (!self.is_constant() || computes())
    }
}

struct Instance {
    rule: Rule,
    pattern: Term,
    result: Term,
    guards: Vec<Term>,
    names: Vec<(usize, Scalar)>,
}

impl Instance {
    fn new(rule: Rule, number: Scalar) -> Option<Instance> {
        let pattern = read(&mut &rule.pattern[..], number, number)?;
        let result = read(&mut &rule.result[..], pattern.scalar(), number)?;
        let mut nodes = &rule.guards[..];
        let guards = std::iter::from_fn(|| read(&mut nodes, Scalar::Bool, number)).collect();
        let mut names = Vec::new();
        pattern.names(&mut names);
        Some(Instance { rule, pattern, result, guards, names })
    }

    fn is_loose(&self) -> bool {
        [Liberties::REASSOC, Liberties::RECIPROCAL, Liberties::APPROXIMATE]
            .iter()
            .any(|&liberty| self.rule.needs.allow(liberty))
    }

    /// Checks one sample, and returns whether the rule applies to it.
    fn check(&self, sample: &Sample, text: &str) -> bool {
        let (needs, scalar) = (self.rule.needs, self.pattern.scalar());
        let (mut largest, mut assumed_away) = (0f64, false);
        let mut seen = |number: f64| {
            largest = largest.max(number.abs());
            assumed_away |= (number.is_nan() && needs.allow(Liberties::NO_NAN))
                || (number.is_infinite() && needs.allow(Liberties::NO_INF));
        };
        let guarded = self.guards.iter().all(|guard| guard.value(sample, &mut |_| {}) == Some(1));
        let Some(before) =
            self.pattern.value(sample, &mut seen).filter(|_| guarded && self.result.is_computable(sample))
        else {
            return false;
        };
        let after = self.result.value(sample, &mut |_| {});
        let same = after.is_some_and(|after| {
            after == before
                || scalar.is_float() && {
                    let (before, after) = (scalar.to_f64(before), scalar.to_f64(after));
                    let epsilon = scalar.to_f64(scalar.from_f64(1.0) + 1) - 1.0;
                    (before.is_nan() && after.is_nan())
                        || (before == after && needs.allow(Liberties::NO_SIGNED_ZERO))
                        || (self.is_loose() && (before - after).abs() <= 8.0 * epsilon * largest)
                }
        });
        assert!(same || assumed_away, "{text} gives {after:x?} for {before:#x}, with {:?} as {sample:x?}", self.names);
        !assumed_away
    }

    fn draw(&self, rng: &mut ChaCha8Rng) -> Sample {
        let mut sample = [0; NAMES];
        for &(name, scalar) in &self.names {
            let (sign, width) = (scalar.sign_bit(), u64::from(scalar.width()));
            let floats = [0.0, -0.0, 1.0, -1.0, 2.0, 0.5, 3.0, f64::INFINITY, f64::NEG_INFINITY, f64::NAN];
            sample[name] = scalar.mask()
                & match (scalar.is_float(), rng.random_range(0..4)) {
                    (true, _) if self.is_loose() => {
                        scalar.from_f64(rng.random_range(0.25..4.0) * [1.0, -1.0].choose(rng).unwrap())
                    }
                    (true, 0 | 1) => scalar.from_f64(*floats.choose(rng).unwrap()),
                    (_, 0) => *[0, 1, 2, u64::MAX, u64::MAX - 1, sign, sign + 1, sign - 1, width - 1, width]
                        .choose(rng)
                        .unwrap(),
                    (_, 1) => rng.random_range(0..width + 2),
                    (_, 2) => 1 << rng.random_range(0..width),
                    _ => rng.random(),
                };
        }
        sample
    }

    /// Checks the rule on samples, and returns one that it applies to. At 8 bits, the first two names
    /// take every pair of values.
    fn check_all(&self, number: Scalar, text: &str) -> Option<Sample> {
        let mut rng = ChaCha8Rng::seed_from_u64(7);
        let mut witness = None;
        let exhaustive = if number == Scalar::Int(8) { &self.names[..self.names.len().min(2)] } else { &[] };
        let combinations = exhaustive.iter().map(|(_, scalar)| scalar.mask() + 1).product::<u64>();
        let mut sample = self.draw(&mut rng);
        for mut combination in 0..combinations {
            if self.names.len() > 2 && combination % 16 == 0 {
                sample = self.draw(&mut rng);
            }
            for &(name, scalar) in exhaustive {
                (sample[name], combination) = (combination & scalar.mask(), combination / (scalar.mask() + 1));
            }
            self.check(&sample, text);
        }
        for _ in 0..1500 {
            let sample = self.draw(&mut rng);
            witness = if self.check(&sample, text) { Some(sample) } else { witness };
        }
        witness
    }
}

fn declare_type(ctx: &mut Context, scalar: Scalar, lanes: u32) -> Id {
    let element = match scalar {
        Scalar::Bool => ctx.type_bool(),
        Scalar::Int(width) => ctx.type_int(width.into(), false),
        float => ctx.type_float(float.width().into()),
    };
    ctx.type_vector(element, lanes)
}

/// Writes a term as instructions. A free name is a copy of its value, which no rule looks through.
fn build(b: &mut Builder, term: &Term, lanes: u32, sample: &Sample, names: &mut [Id; NAMES]) -> Id {
    let ty = declare_type(b, term.scalar(), lanes);
    match term {
        Term::Bits(bits, _) => b.constant(ty, *bits),
        Term::Name(name, _, true) => b.constant(ty, sample[*name]),
        Term::Name(name, ..) => {
            let value = b.constant(ty, sample[*name]);
            names[*name] = names[*name].some().unwrap_or_else(|| b.add(Op::CopyObject, ty, &[value], &[]));
            names[*name]
        }
        Term::Apply(key, scalar, _, args) => {
            let lanes_of = |index: usize| if key.0 == Op::VectorTimesScalar.0 && index == 1 { 1 } else { lanes };
            let args: Vec<Id> =
                args.iter().enumerate().map(|(index, arg)| build(b, arg, lanes_of(index), sample, names)).collect();
            let ty = if key.0 == Op::Dot.0 { declare_type(b, *scalar, 1) } else { ty };
            match key.operation() {
                Operation::Glsl(op) => b.ext(ExtSet::Glsl, op.0, ty, &args),
                _ => b.add(Op(key.0), ty, &args, &[]),
            }
        }
    }
}

fn run(ctx: &Context, inst: Id) -> Value {
    if ctx.op(inst) == Op::CopyObject || ctx.is_constant(inst) {
        return value_of(ctx, if ctx.is_constant(inst) { inst } else { ctx.arg(inst, 0) }).unwrap();
    }
    let (operation, args) = operation_of(ctx, inst).unwrap();
    let args: Vec<Value> = args.map(|arg| run(ctx, arg)).collect();
    evaluate(operation, shape_of(ctx, ctx.ty(inst)).unwrap(), &args).unwrap()
}

/// The value of what the engine makes of a rule's pattern, if it applies the rule.
fn rewrite(instance: &Instance, sample: &Sample, lanes: u32, options: &Options) -> Option<Value> {
    let mut ctx = Context::new(Version::LATEST);
    for capability in [Capability::Shader, Capability::Int8, Capability::Int16, Capability::Float16] {
        ctx.require_capability(capability);
    }
    let void = ctx.type_void();
    let signature = ctx.type_function(void, &[]);
    let function = ctx.add_function(signature, FunctionControl::None);
    let block = ctx.add_block(function);
    let mut b = ctx.builder(block, Loc::NONE);
    let root = build(&mut b, &instance.pattern, lanes, sample, &mut Default::default());
    b.add(Op::Return, Id::NONE, &[], &[]);
    let jobs = Jobs { trusts_operands: true, ..Jobs::NONE };
    let folded = Session::new(&mut ctx, options).edit(function, |e| {
        // A pattern such as `x - x` would otherwise count as the module's test for NaN.
        e.facts.floats = e.facts.floats.unwatched().unwrap_or(e.facts.floats);
        let flow = e.flow();
        Simplifier::new(e, &flow, jobs).apply_first(&[instance.rule], root)
    });
    Some(match folded? {
        Folded::Value(value) => run(&ctx, value),
        Folded::Rewritten => run(&ctx, root),
    })
}

#[test]
fn every_rule_holds_and_is_applied() {
    let numbers = [8, 16, 32, 64].map(Scalar::Int).into_iter().chain([16, 32, 64].map(Scalar::Float));
    let exact = Options { float: crate::FloatMode::Exact, ..Options::default() };
    for source in SOURCES.iter().copied().flatten() {
        let (rule, text) = (compile_rule(source).1, source.text);
        let instances: Vec<_> =
            numbers.clone().filter_map(|number| Some((number, Instance::new(rule, number)?))).collect();
        assert!(!instances.is_empty(), "{text} fits no type");
        for (number, instance) in instances {
            // A rule that only gives a value to what is undefined has nothing to compare.
            let Some(sample) = instance.check_all(number, text) else {
                assert!(
                    matches!(instance.result, Term::Bits(0, _)) && number.is_int(),
                    "{text} never applies to {number:?}"
                );
                continue;
            };
            // Halves are never regrouped, as their range is so small.
            if number == Scalar::Float(16)
                && [Liberties::REASSOC, Liberties::RECIPROCAL].iter().any(|&liberty| rule.needs.allow(liberty))
            {
                assert!(rewrite(&instance, &sample, 1, &Options::default()).is_none(), "{text} is applied to halves");
                continue;
            }
            let needs_vector = text.contains("VectorTimesScalar") || text.contains("Dot");
            for lanes in [1, 3].into_iter().skip(needs_vector.into()) {
                let value = rewrite(&instance, &sample, lanes, &Options::default())
                    .unwrap_or_else(|| panic!("{text} is not applied"));
                let expected = instance.result.value(&sample, &mut |_| {});
                assert!(value.lanes.iter().all(|&lane| Some(lane) == expected), "{text} is built wrongly");
                let takes_liberties = !Liberties::IEEE.and(Liberties::DEFINED).allow(rule.needs);
                assert_eq!(
                    rewrite(&instance, &sample, lanes, &exact).is_none(),
                    takes_liberties,
                    "{text} with exact floats"
                );
            }
        }
    }
}
