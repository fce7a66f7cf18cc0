//! Decodes an instruction that computes a value, under the module's rules for floats and wrapping.

use super::decode::Decoder;
use super::decode_pure::{binary_kernel, computed, not_evaluated, require, rounds};
use super::floats::Liberty;
use super::pure::Pure;
use super::registers::Slot;
use crate::State;
use crate::error::{Result, unsupported};
use crate::outline::WHOLE;
use spirel_eval::{Fitting, Operation, Scalar, Shape};
use spirel_grammar::{Decoration, FPRoundingMode, GlslOp, Op};

impl Decoder<'_, '_> {
    pub fn compute(&mut self, operation: Operation, args: &[u32]) -> Result<()> {
        let id = self.current.id();
        if self.extended_access(operation, args)? {
            return Ok(());
        } else if self.current.ty() == 0 {
            return Err(not_evaluated(operation));
        }
        let mut to = self.result_slot()?;
        if self.long_reduction(args, to)? {
            return Ok(());
        }
        let float = self.d.types.shape(to.ty).ok().map(|shape| shape.scalar).filter(|scalar| scalar.is_float());
        let liberty = float.map_or(Liberty::None, |ty| self.rules.liberty(self.d, id, ty));
        self.code.is_strict |= liberty == Liberty::None && float.is_some() && rounds(operation);
        let mut steps = Vec::new();
        self.d.lower_pure(operation, args, &mut to, liberty, &mut steps)?;
        if let Some(last @ (Pure::Lanes(_) | Pure::Whole(_))) =
            steps.last_mut().filter(|_| self.current.op() != Op::Bitcast)
        {
            let flushes =
                float.filter(|&ty| matches!(ty, Scalar::Float(width) if self.rules.flushed.contains(&width.into())));
            if let Some(fitting) = self.fitting(float)
                && !last.fit(operation, fitting)
                && rounds(operation)
            {
                steps.push(Pure::mark(to, State::LOOSE));
            }
            steps.extend(flushes.map(|ty| Pure::FlushDenormals { to: to.at, count: to.count, ty }));
        }
        self.d.registers.define(id, to);
        for mut step in steps {
            if let Pure::Chain { indices, marks, .. } = &mut step {
                *marks |= self.audit_indices(indices);
            }
            self.emit_pure(step);
        }
        self.check_wrap_flags(operation, args, to)
    }

    /// How the current instruction's result is made to fit, where the module says so.
    fn fitting(&self, float: Option<Scalar>) -> Option<Fitting> {
        let id = self.current.id();
        let truncates = matches!(float, Some(Scalar::Float(width)) if self.rules.truncated.contains(&width.into()));
        let stated = self.d.decoration(id, WHOLE, Decoration::FPRoundingMode).map(FPRoundingMode);
        let stated = stated.or(truncates.then_some(FPRoundingMode::RTZ));
        let saturates = self.d.has(id, Decoration::SaturatedConversion)
            || self.d.has(id, Decoration::SaturatedToLargestFloat8NormalConversionEXT);
        let natural = if float.is_some() { FPRoundingMode::RTE } else { FPRoundingMode::RTZ };
        (stated.is_some() || saturates).then(|| Fitting { mode: stated.unwrap_or(natural), saturates })
    }

    /// Decodes the current instruction if it reduces a vector that is too long for the evaluator.
    fn long_reduction(&mut self, args: &[u32], to: Slot) -> Result<bool> {
        let combining = match self.current.op() {
            Op::Dot => Op::FAdd,
            Op::Any => Op::LogicalOr,
            Op::All => Op::LogicalAnd,
            _ => return Ok(false),
        };
        let mut from = self.d.operand(args, 0)?;
        let shape = self.d.types.shape(from.ty)?;
        if from.count as usize == shape.lanes() {
            return Ok(false);
        }
        require(to.count == 1)?;
        if combining == Op::FAdd {
            let operands = [(from, shape), (self.d.operand(args, 1)?, shape)];
            from = self.temporary(from.count)?;
            self.emit_pure(computed(Operation::Core(Op::FMul), None, &operands, (from, shape), Liberty::Rounding)?);
        }
        let kernel = binary_kernel(Operation::Core(combining), shape.scalar, shape.scalar)?;
        self.emit_pure(Pure::Fold { kernel, to: to.at, from });
        Ok(true)
    }

    /// AMD's least, greatest and middle of three, each for floats, unsigned and signed integers in turn.
    pub fn trinary(&mut self, number: u32, args: &[u32]) -> Result<()> {
        use GlslOp as G;
        let Some(index) = number.checked_sub(1).filter(|&index| index < 9) else {
            return Err(unsupported("this trinary operation"));
        };
        let (min, max) = [(G::FMin, G::FMax), (G::UMin, G::UMax), (G::SMin, G::SMax)][index as usize % 3];
        let to = self.result_slot()?;
        let (shape, spare) = (self.d.types.shape(to.ty)?, self.temporary(to.count)?);
        let [a, b, c] = [self.d.operand(args, 0)?, self.d.operand(args, 1)?, self.d.operand(args, 2)?];
        let steps = match index / 3 {
            0 => &[(min, a, b, to), (min, to, c, to)][..],
            1 => &[(max, a, b, to), (max, to, c, to)],
            _ => &[(min, a, b, spare), (max, a, b, to), (min, to, c, to), (max, to, spare, to)],
        };
        for &(op, a, b, to) in steps {
            self.emit_pure(computed(Operation::Glsl(op), None, &[(a, shape), (b, shape)], (to, shape), Liberty::None)?);
        }
        Ok(())
    }

    /// Applies an operation to registers that hold 32-bit integers.
    pub fn on_words(&mut self, operation: Operation, operands: &[u32; 2], to: u32) -> Result<()> {
        let typed = |at: u32, ty: Scalar| (Slot { at, count: 1, ..Slot::default() }, Shape::from(ty));
        let result = if operation == Operation::Core(Op::IEqual) { Scalar::Bool } else { Scalar::Int(32) };
        let operands = operands.map(|at| typed(at, Scalar::Int(32)));
        self.emit_pure(computed(operation, None, &operands, typed(to, result), Liberty::None)?);
        Ok(())
    }
}
