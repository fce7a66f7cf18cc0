//! The instruction being checked, with the tests on operands that all checks share.

use crate::facts::{Block, Facts, Type};
use crate::fault::Check;
use crate::stages::{self, Stages};
use crate::want::{SAME, Want, tie};
use spirel_binary::Inst;
use spirel_grammar::{Capability, Class, Op, OperandKind, StorageClass};
use std::fmt::Display;
use std::ops::Deref;

#[derive(Clone, Copy)]
pub struct At<'a> {
    pub facts: &'a Facts<'a>,
    pub inst: Inst<'a>,
    /// For `OpSpecConstantOp`, the operation.
    pub op: Op,
    pub result: &'a Type<'a>,
    /// The operands. For an extended instruction or `OpSpecConstantOp`, those of the operation.
    pub args: &'a [u32],
    pub block: u32,
}

impl<'a> Deref for At<'a> {
    type Target = Facts<'a>;

    #[inline]
    fn deref(&self) -> &Facts<'a> {
        self.facts
    }
}

impl<'m> Facts<'m> {
    /// An instruction outside functions.
    pub fn cursor(&'m self, index: usize) -> At<'m> {
        At::new(self, self.module.inst(index), 0)
    }

    /// The instructions of a block, without its label.
    pub fn cursors(&'m self, block: u32) -> impl Iterator<Item = At<'m>> {
        let Block { label, end, .. } = self.blocks[block as usize];
        let indexes = if end == 0 { 0..0 } else { self.def(label).place as usize..end as usize + 1 };
        indexes.map(move |index| At::new(self, self.module.inst(index), block))
    }

    /// The instructions of all blocks.
    pub fn code(&'m self) -> impl Iterator<Item = At<'m>> {
        (1..self.blocks.len() as u32).flat_map(|block| self.cursors(block))
    }
}

impl<'a> At<'a> {
    #[inline]
    pub fn new(facts: &'a Facts<'a>, inst: Inst<'a>, block: u32) -> Self {
        At { facts, inst, op: inst.op(), result: facts.ty(inst.ty()), args: inst.args(), block }
    }

    #[inline]
    pub fn id(&self) -> u32 {
        self.inst.id()
    }

    /// An operand's word, or 0 past the end.
    #[inline]
    pub fn arg(&self, n: usize) -> u32 {
        self.args.get(n).copied().unwrap_or(0)
    }

    /// The type of an operand.
    #[inline]
    pub fn t(&self, n: usize) -> &'a Type<'a> {
        self.facts.type_of(self.arg(n))
    }

    pub fn kinds(&self) -> &'a [OperandKind] {
        let kinds = self.inst.arg_kinds();
        &kinds[kinds.len() - self.args.len()..]
    }

    /// The execution models that can run the instruction.
    #[inline]
    pub fn stages(&self) -> Stages {
        self.blocks[self.block as usize].stages
    }

    /// The id of the enclosing function, or 0.
    pub fn function(&self) -> u32 {
        self.functions[self.blocks[self.block as usize].function as usize].id
    }

    /// The operation's name.
    pub fn name(&self) -> &'static str {
        self.entry().map_or("the instruction", |entry| entry.name())
    }

    fn entry(&self) -> Option<&'static spirel_grammar::Entry> {
        match self.inst.ext_inst() {
            Some((set, number)) => set.instructions().get(number),
            None => self.op.entry(),
        }
    }

    /// How messages name an operand: "Pointer %12".
    #[cold]
    pub fn operand(&self, n: usize) -> String {
        let all = self.entry().map_or(&[][..], |entry| entry.operands()).iter();
        let mut own = all.filter(|operand| !matches!(operand.kind, OperandKind::IdResult | OperandKind::IdResultType));
        let name = own.nth(n).map(|operand| operand.name()).filter(|name| !name.is_empty() && !name.contains(','));
        format!("{} %{}", name.unwrap_or("operand"), self.arg(n))
    }

    #[inline(always)]
    pub fn fits(&self, ty: &Type<'_>, want: Want) -> bool {
        let (mut ty, result) = (ty, self.result);
        let has = |tie: u16| want.ties & tie != 0;
        if has(tie::POINTEE) {
            if !ty.is_pointer() {
                return false;
            }
            ty = self.pointee(ty);
        }
        if has(tie::ELEMENT | tie::COLUMNS) {
            let outer = if has(tie::ELEMENT) { Op::TypeArray } else { Op::TypeMatrix };
            if ty.op != outer || want.len != 0 && ty.count != u32::from(want.len) {
                return false;
            }
            ty = if has(tie::ELEMENT) { self.element(ty) } else { ty };
        }
        ty.is(want)
            && (!has(tie::RESULT) || ty == result)
            && (!has(tie::COUNT) || ty.counts(result.count) && ty.is_cooperative() == result.is_cooperative())
            && (!has(tie::WIDTH) || ty.width == result.width)
            && (!has(tie::COMPONENT) || ty.scalar == result.scalar)
    }

    /// Checks the result type.
    #[inline(always)]
    pub fn gives(&self, want: Want) -> Check {
        if self.fits(self.result, want) {
            Ok(())
        } else {
            self.wrong_result(want.as_needed(true, self.result.is_cooperative()))
        }
    }

    /// Checks an operand, if it is there.
    #[inline(always)]
    pub fn takes(&self, n: usize, want: Want) -> Check {
        let Some(&id) = self.args.get(n) else { return Ok(()) };
        let (ty, has) = (self.type_of(id), |tie: u16| want.ties & tie != 0);
        let is_right = self.fits(ty, want)
            && (!has(tie::PREVIOUS) || ty == self.t(n - 1))
            && (!has(tie::PREVIOUS_WIDTH) || ty.width == self.t(n - 1).width)
            && (!has(tie::CONSTANT) || self.op_of(id).is_constant());
        if is_right { Ok(()) } else { self.misfit(n, want) }
    }

    /// Says only the part of the pattern that matters here.
    #[cold]
    #[inline(never)]
    fn misfit(&self, n: usize, want: Want) -> Check {
        match want {
            SAME => self.wrong_operand(n, format_args!("of the result type, {}", self.result)),
            _ => self.wrong_operand(n, want.as_needed(self.t(n).is(want), self.result.is_cooperative())),
        }
    }

    /// Checks the result type and the first operands. For common instructions, where it compiles to a few tests.
    #[inline(always)]
    pub fn hot<const N: usize>(&self, result: Want, operands: [Want; N]) -> Check {
        self.gives(result)?;
        for (n, want) in operands.into_iter().enumerate() {
            self.takes(n, want)?;
        }
        Ok(())
    }

    /// The same as [`At::hot`], in less code.
    #[inline(never)]
    pub fn row(&self, result: Want, operands: &[Want]) -> Check {
        self.gives(result)?;
        self.from(0, operands)
    }

    /// Checks the operands from the `first` on.
    #[inline(never)]
    pub fn from(&self, first: usize, operands: &[Want]) -> Check {
        operands.iter().enumerate().try_for_each(|(n, &want)| self.takes(first + n, want))
    }

    /// Checks all operands from the `first` on.
    #[inline(never)]
    pub fn rest(&self, first: usize, want: Want) -> Check {
        (first..self.args.len()).try_for_each(|n| self.takes(n, want))
    }

    /// Checks that an operand has exactly this type.
    #[inline(always)]
    pub fn takes_type(&self, n: usize, ty: &Type<'_>) -> Check {
        if self.t(n) == ty { Ok(()) } else { self.wrong_operand(n, format_args!("of type {ty}")) }
    }

    #[inline(always)]
    pub fn gives_type(&self, ty: &Type<'_>) -> Check {
        if self.result == ty { Ok(()) } else { self.wrong_result(ty) }
    }

    /// Checks that an operand is not a function, for an instruction that takes one elsewhere.
    pub fn takes_value(&self, n: usize) -> Check {
        ensure!(
            self.op_of(self.arg(n)) != Op::Function,
            Use,
            "{} needs a value, but %{} is a function",
            self.op,
            self.arg(n)
        );
        Ok(())
    }

    /// Checks that this instruction declares the result type.
    pub fn gives_op(&self, op: Op) -> Check {
        if self.result.op == op { Ok(()) } else { self.wrong_result(format_args!("an {op}")) }
    }

    /// Checks that an operand is the result of this instruction.
    pub fn takes_op(&self, n: usize, op: Op) -> Check {
        let found = self.op_of(self.arg(n));
        ensure!(found == op, Operand, "{} must be the result of {op}, not of {found}", self.operand(n));
        Ok(())
    }

    #[cold]
    #[inline(never)]
    #[cfg_attr(test, track_caller)]
    pub fn wrong_result(&self, want: impl Display) -> Check {
        fail!(ResultType, "the result type of {} must be {want}, but is {}", self.name(), self.result)
    }

    #[cold]
    #[inline(never)]
    #[cfg_attr(test, track_caller)]
    pub fn wrong_operand(&self, n: usize, want: impl Display) -> Check {
        let (operand, source) = (self.operand(n), self.op_of(self.arg(n)));
        fail!(OperandType, "{operand} must be {want}, but is an {source} of {}", self.t(n))
    }

    /// Runs a check whose fault is only a warning.
    #[inline]
    pub fn warn(&self, check: impl FnOnce() -> Check) {
        self.advise(self.inst.index(), check);
    }

    /// Runs a check whose fault is a warning where `is_tolerated`, and otherwise an error.
    #[inline]
    pub fn warn_if(&self, is_tolerated: bool, check: impl FnOnce() -> Check) -> Check {
        if !is_tolerated {
            return check();
        }
        self.warn(check);
        Ok(())
    }

    /// Checks that only these execution models run the instruction.
    #[inline]
    pub fn only_in(&self, allowed: Stages) -> Check {
        self.limited(allowed, "", self.op)
    }

    #[inline]
    pub fn limited(&self, allowed: Stages, vuid: &str, what: impl Display) -> Check {
        let (others, allowed) = (stages::Names(self.stages() & stages::ALL & !allowed), stages::Names(allowed));
        ensure!(others.0 == 0, Stage[vuid], "{what} is only for {allowed}, but a {others} entry point reaches it");
        Ok(())
    }

    /// Checks that only the execution models that have a storage class run the instruction.
    pub fn in_stages_of(&self, class: StorageClass) -> Check {
        let (allowed, vuid) = stages::stages_of_class(class, self.vulkan);
        self.limited(allowed, vuid, format_args!("{class} storage"))
    }

    /// Checks that the instruction runs where there are neighbours to take differences with.
    pub fn needs_derivatives(&self) -> Check {
        self.only_in(stages::FRAGMENT | stages::COMPUTE | stages::MESH_EXT | stages::TASK_EXT)?;
        // spirv-val asks for the mode only in a module that has a capability for it.
        let is_declared =
            self.has_any(&[Capability::ComputeDerivativeGroupQuadsKHR, Capability::ComputeDerivativeGroupLinearKHR]);
        self.warn_if(!is_declared && self.op.class() == Class::Derivative, || {
            let has_groups = self.stages() & stages::NO_DERIVATIVES == 0;
            ensure!(has_groups, Mode, "outside fragment shaders, {} needs a DerivativeGroup execution mode", self.op);
            Ok(())
        })
    }

    pub fn needs(&self, capability: Capability, what: impl Display) -> Check {
        ensure!(self.has(capability), Capability, "{what} needs the {capability} capability");
        Ok(())
    }
}
