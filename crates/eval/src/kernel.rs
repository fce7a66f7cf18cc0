//! Finds an operation's definition, checks the operands against it, and runs it.

use crate::lane::{Lane, LaneFn};
use crate::{Fitting, Scalar, Shape, Value, core_ops, glsl, opencl, rounding};
use smallvec::{SmallVec, smallvec};
use spirel_grammar::{FPRoundingMode, GlslOp, Op, OpenClOp};

/// A core or extended instruction.
#[derive(Copy, Clone, PartialEq, Eq, Hash, Debug)]
pub enum Operation {
    /// A core instruction.
    Core(Op),
    /// One of GLSL.std.450.
    Glsl(GlslOp),
    /// One of OpenCL.std.
    OpenCl(OpenClOp),
}

/// The operands of an operation whose lanes depend on one another.
pub(crate) struct Operands<'a> {
    pub result: Shape,
    pub shapes: &'a [Shape],
    pub lanes: &'a [&'a [u64]],
}

pub(crate) type WholeFn = fn(&Operands, &mut [u64]) -> Option<()>;
pub(crate) type Fits = fn(Shape, &[Shape]) -> bool;

#[derive(Clone, Copy)]
enum Form {
    Lanes(&'static str, LaneFn),
    Whole(Fits, WholeFn),
}

/// One row of the tables of operations.
#[derive(Clone, Copy)]
pub(crate) struct Definition {
    form: Form,
    exact: bool,
}

/// An operation that works lane by lane. `signature` is the result's class, a colon, and a letter
/// for each operand:
///
/// - `i`, `f`, `b`, `*`: the result is an integer, a float, a boolean, or any of them;
/// - `r`: the result's type; `=`: the first operand's type;
/// - `I`, `F`, `A`: integers, floats or anything, of any width, as many as the result has;
/// - `s`: one lane of the result's type; `n`: one integer; `c`: one boolean, or one for each lane.
pub(crate) fn lanes(signature: &'static str, function: LaneFn) -> Definition {
    Definition { form: Form::Lanes(signature, function), exact: true }
}

/// An operation on whole vectors or matrices. `function` may rely on what `fits` checks.
pub(crate) fn whole(fits: Fits, function: WholeFn) -> Definition {
    Definition { form: Form::Whole(fits, function), exact: true }
}

impl Definition {
    /// Marks a result that implementations may compute less precisely, or in another order.
    pub fn inexact(self) -> Definition {
        Definition { exact: false, ..self }
    }
}

fn definition(operation: Operation, member: Option<usize>) -> Option<Definition> {
    match (operation, member) {
        (Operation::Core(op), None) => core_ops::definition(op),
        (Operation::Glsl(op), None) => glsl::definition(op),
        (Operation::OpenCl(op), None) => opencl::definition(op),
        (Operation::Core(op), Some(member)) => core_ops::member(op, member),
        (Operation::Glsl(op), Some(member)) => glsl::member(op, member),
        (Operation::OpenCl(op), Some(member)) => opencl::member(op, member),
    }
}

fn signature_fits(signature: &str, result: Shape, args: &[Shape]) -> bool {
    let [class, _, letters @ ..] = signature.as_bytes() else { return false };
    let result_fits = match class {
        b'i' => result.scalar.is_int(),
        b'f' => result.scalar.is_float(),
        b'b' => result.scalar == Scalar::Bool,
        _ => true,
    };
    let arg_fits = |(letter, arg): (&u8, &Shape)| {
        let same_size = (arg.rows, arg.columns) == (result.rows, result.columns);
        match letter {
            b'r' => *arg == result,
            b'=' => *arg == args[0],
            b'I' => same_size && arg.scalar.is_int(),
            b'A' => same_size,
            b'F' => same_size && arg.scalar.is_float(),
            b's' => *arg == result.scalar.into(),
            b'n' => arg.lanes() == 1 && arg.scalar.is_int(),
            _ => arg.scalar == Scalar::Bool && (same_size || arg.lanes() == 1),
        }
    };
    result_fits && letters.len() == args.len() && letters.iter().zip(args).all(arg_fits)
}

/// An operation whose operand shapes have been checked.
#[derive(Clone)]
pub struct Kernel {
    form: Form,
    result: Shape,
    args: SmallVec<[Shape; 4]>,
}

/// What an operation does to each lane, where its lanes are independent.
#[derive(Clone, Copy)]
pub struct LaneKernel {
    function: LaneFn,
    types: [Scalar; 3],
    fitting: Fitting,
    mask: u64,
}

impl LaneKernel {
    /// The result for one lane of each operand, or `None` where it is undefined. Spare operands are ignored.
    #[inline]
    pub fn apply(&self, [a, b, c, d]: [u64; 4]) -> Option<u64> {
        let [out, ty, second] = self.types;
        (self.function)(&Lane { out, ty, second, fitting: self.fitting, a, b, c, d }).map(|bits| bits & self.mask)
    }

    /// The same `operation` with its result made to fit in another way, if it is one that can be.
    pub fn fitted(self, operation: Operation, fitting: Fitting) -> Option<LaneKernel> {
        Some(LaneKernel { function: rounding::function(operation)?, fitting, ..self })
    }
}

impl Kernel {
    /// `None` if the operation is unsupported or the shapes do not fit it. `member` is as for [`evaluate_member`].
    pub fn new(operation: Operation, member: Option<usize>, result: Shape, args: &[Shape]) -> Option<Kernel> {
        let form = definition(operation, member)?.form;
        let sound = |shape: &Shape| shape.scalar.is_supported() && shape.lanes() > 0;
        let fits = sound(&result)
            && args.iter().all(sound)
            && match form {
                Form::Lanes(signature, _) => signature_fits(signature, result, args),
                Form::Whole(fits, _) => fits(result, args),
            };
        fits.then(|| Kernel { form, result, args: args.into() })
    }

    /// The lane-by-lane form, if there is one. An operand with one lane gives it to every lane.
    pub fn per_lane(&self) -> Option<LaneKernel> {
        let Form::Lanes(_, function) = self.form else { return None };
        let scalar = |index: usize| self.args.get(index).unwrap_or(&self.result).scalar;
        let types = [self.result.scalar, scalar(0), scalar(1)];
        let fitting = Fitting { mode: FPRoundingMode::RTE, saturates: false };
        Some(LaneKernel { function, types, fitting, mask: self.result.scalar.mask() })
    }

    /// Fills `out`, or returns `None` if any of the result is undefined or a slice has the wrong length.
    pub fn apply(&self, args: &[&[u64]], out: &mut [u64]) -> Option<()> {
        let lengths = args.iter().map(|lanes| lanes.len());
        if out.len() != self.result.lanes() || !lengths.eq(self.args.iter().map(|shape| shape.lanes())) {
            return None;
        }
        if let Form::Whole(_, function) = self.form {
            return function(&Operands { result: self.result, shapes: &self.args, lanes: args }, out);
        }
        let kernel = self.per_lane()?;
        for (index, lane) in out.iter_mut().enumerate() {
            let operand = |n: usize| args.get(n).map_or(0, |lanes| lanes[index.min(lanes.len() - 1)]);
            *lane = kernel.apply(std::array::from_fn(operand))?;
        }
        Some(())
    }
}

fn run(operation: Operation, member: Option<usize>, result: Shape, args: &[Value]) -> Option<Value> {
    let shapes: SmallVec<[Shape; 4]> = args.iter().map(|arg| arg.shape).collect();
    let kernel = Kernel::new(operation, member, result, &shapes)?;
    if args.iter().any(|arg| arg.lanes.iter().any(|lane| lane & !arg.shape.scalar.mask() != 0)) {
        return None;
    }
    let operands: SmallVec<[&[u64]; 4]> = args.iter().map(|arg| &arg.lanes[..]).collect();
    let mut lanes = smallvec![0; result.lanes()];
    kernel.apply(&operands, &mut lanes)?;
    Some(Value { shape: result, lanes })
}

/// The result of a pure operation whose operands are all values.
///
/// `None` if the operation is unsupported, the operands do not fit it, or the result is undefined or
/// the implementation's choice. `OpFDiv` by zero gives IEEE 754's infinity or NaN.
pub fn evaluate(operation: Operation, result: Shape, args: &[Value]) -> Option<Value> {
    run(operation, None, result, args)
}

/// Member 0 or 1 of an operation with two results, such as `OpIAddCarry` or `FrexpStruct`. For one
/// that writes through a pointer, such as `Modf`, member 1 is what it writes, and `args` lacks the pointer.
pub fn evaluate_member(operation: Operation, member: usize, result: Shape, args: &[Value]) -> Option<Value> {
    run(operation, Some(member), result, args)
}

/// Whether the specification fixes the result bit for bit, given IEEE 754 arithmetic rounded to nearest.
pub fn is_exact(operation: Operation) -> bool {
    definition(operation, None).or_else(|| definition(operation, Some(0))).is_some_and(|definition| definition.exact)
}
