//! Changes to the order of things, and to hints, that a compiler must not care about.

use super::functions::is_permutation;
use super::{Effect, Transform, effect};
use crate::facts::Fact;
use crate::picker::Picker;
use crate::place::is_computation;
use crate::variant::{Ref, Variant};
use spirel_grammar::{Capability, Decoration, FunctionControl, LoopControl, MemoryAccess, Op, Version};
use spirel_ir::{Effects, Id, Operand, Raw, RawFlow, Section};

fn swap(list: &mut [Id], a: Id, b: Id) {
    list.iter_mut().filter(|id| [a, b].contains(id)).for_each(|id| *id = if *id == a { b } else { a });
}

fn swap_insts(a: Id, b: Id) -> Option<Effect> {
    effect(move |v| {
        let (block, mut insts) = (v.parent(a), v.insts(v.parent(a)).to_vec());
        swap(&mut insts, a, b);
        v.ctx.restore_insts(block, insts);
    })
}

/// Gives an instruction these literals from operand `start` on.
fn set_literals(inst: Id, start: usize, literals: Vec<u32>) -> Option<Effect> {
    effect(move |v| {
        v.ctx.truncate_operands(inst, start);
        v.ctx.extend_operands(inst, Operand::list(&[], &literals));
    })
}

record! {
    /// Swaps a block with the next in the layout.
    MoveBlockDown { block: Ref }
}

impl Transform for MoveBlockDown {
    fn propose(p: &mut Picker) -> Option<Self> {
        Some(MoveBlockDown { block: p.with_op(&[Op::Label])? })
    }

    fn prepare(&self, v: &Variant) -> Option<Effect> {
        let own = v.block_end(self.block)?;
        let next = v.end_of(*v.blocks(own.function).iter().skip_while(|&&block| block != own.block).nth(1)?)?;
        require!(!v.flow(own.function).dominators().dominates(own.number, next.number));
        effect(move |v| {
            let mut blocks = v.ctx.take_blocks(own.function);
            swap(&mut blocks, own.block, next.block);
            v.ctx.set_blocks(own.function, blocks);
        })
    }
}

record! {
    /// Swaps an instruction with the next, which does not depend on it.
    MoveInstructionDown { instruction: Ref }
}

impl Transform for MoveInstructionDown {
    fn propose(p: &mut Picker) -> Option<Self> {
        Some(MoveInstructionDown { instruction: p.v.name_spot(p.spot()?).0 })
    }

    fn prepare(&self, v: &Variant) -> Option<Effect> {
        let (inst, spot) = v.code(self.instruction).filter(|(_, spot)| spot.index + 1 < v.body_end(spot.block))?;
        let next = v.insts(spot.block)[spot.index + 1];
        let (first, second) = (v.effects(inst), v.effects(next));
        let commutes = first == Effects::PURE
            || (second == Effects::PURE && !first.has(Effects::ENDS))
            || (first == Effects::READS && second == Effects::READS);
        require!(commutes && !v.args(next).any(|arg| arg == inst));
        swap_insts(inst, next)
    }
}

record! {
    /// Reorders a phi's entries.
    PermutePhi { phi: Ref, order: Vec<usize> }
}

impl Transform for PermutePhi {
    fn propose(p: &mut Picker) -> Option<Self> {
        let phi = p.with_op(&[Op::Phi])?;
        Some(PermutePhi { phi, order: p.permutation(p.v.arg_count(p.v.get(phi)?) / 2) })
    }

    fn prepare(&self, v: &Variant) -> Option<Effect> {
        let phi = v.get_as(self.phi, &[Op::Phi]).filter(|&phi| is_permutation(&self.order, v.arg_count(phi) / 2))?;
        let entries: Vec<Id> = self.order.iter().flat_map(|&at| [v.arg(phi, 2 * at), v.arg(phi, 2 * at + 1)]).collect();
        effect(move |v| v.ctx.rewrite(phi, Op::Phi, &entries, &[]))
    }
}

record! {
    /// Swaps two variables of a function.
    SwapVariables { first: Ref, second: Ref }
}

impl Transform for SwapVariables {
    fn propose(p: &mut Picker) -> Option<Self> {
        let v = p.v;
        let first = p.inst(&|id| v.op(id) == Op::Variable)?;
        let entry = v.parent(v.get(first)?);
        Some(SwapVariables { first, second: v.name_of(p.one_of(&v.insts(entry)[..v.body_start(entry)])?) })
    }

    fn prepare(&self, v: &Variant) -> Option<Effect> {
        let (first, second) = (v.get_as(self.first, &[Op::Variable])?, v.get_as(self.second, &[Op::Variable])?);
        let entry = v.parent(first).some()?;
        let variables = &v.insts(entry)[..v.body_start(entry)];
        require!(first != second && variables.contains(&first) && variables.contains(&second));
        swap_insts(first, second)
    }
}

record! {
    /// Swaps two functions.
    SwapFunctions { first: Ref, second: Ref }
}

impl Transform for SwapFunctions {
    fn propose(p: &mut Picker) -> Option<Self> {
        let functions = p.v.functions();
        Some(SwapFunctions { first: p.v.name_of(p.one_of(&functions)?), second: p.v.name_of(p.one_of(&functions)?) })
    }

    fn prepare(&self, v: &Variant) -> Option<Effect> {
        let (first, second) = (v.definition(self.first)?, v.definition(self.second)?);
        // What stands between functions may refer back to them.
        require!(first != second && v.section(Section::Code).iter().all(|&id| v.op(id) == Op::Function));
        effect(move |v| swap(v.ctx.section_mut(Section::Code), first, second))
    }
}

choices!(Hint { None, Do, Dont });

impl Hint {
    /// Function, loop and selection controls all use their lowest two bits for this.
    fn mask(self) -> u32 {
        self as u32
    }
}

record! {
    /// Asks for a function to be inlined, or not to be.
    SetFunctionControl { function: Ref, inline: Hint }
}

impl Transform for SetFunctionControl {
    fn propose(p: &mut Picker) -> Option<Self> {
        Some(SetFunctionControl { function: p.v.name_of(p.one_of(&p.v.functions())?), inline: p.one_of(Hint::ALL)? })
    }

    fn prepare(&self, v: &Variant) -> Option<Effect> {
        let function = v.definition(self.function)?;
        let mask =
            v.literal(function, 0) & !(FunctionControl::Inline.0 | FunctionControl::DontInline.0) | self.inline.mask();
        effect(move |v| v.ctx.set_literal(function, 0, mask))
    }
}

record! {
    /// Asks for a loop to be unrolled or not, and for iterations to be peeled unless `peel` is zero.
    SetLoopControl { merge: Ref, unroll: Hint, peel: u32 }
}

impl Transform for SetLoopControl {
    fn propose(p: &mut Picker) -> Option<Self> {
        Some(SetLoopControl {
            merge: p.with_op(&[Op::LoopMerge])?,
            unroll: p.one_of(Hint::ALL)?,
            peel: p.below(8).saturating_sub(5),
        })
    }

    fn prepare(&self, v: &Variant) -> Option<Effect> {
        let merge = v.get_as(self.merge, &[Op::LoopMerge])?;
        let peels = self.peel > 0 && self.unroll != Hint::Dont && v.header.version >= Version::new(1, 4);
        let mask = self.unroll.mask();
        set_literals(merge, 2, if peels { vec![mask | LoopControl::PeelCount.0, self.peel] } else { vec![mask] })
    }
}

record! {
    /// Asks for a selection to be flattened, or not to be.
    SetSelectionControl { merge: Ref, flatten: Hint }
}

impl Transform for SetSelectionControl {
    fn propose(p: &mut Picker) -> Option<Self> {
        Some(SetSelectionControl { merge: p.with_op(&[Op::SelectionMerge])?, flatten: p.one_of(Hint::ALL)? })
    }

    fn prepare(&self, v: &Variant) -> Option<Effect> {
        set_literals(v.get_as(self.merge, &[Op::SelectionMerge])?, 1, vec![self.flatten.mask()])
    }
}

record! {
    /// Says how likely a branch's targets are.
    SetBranchWeights { branch: Ref, weights: [u16; 2] }
}

impl Transform for SetBranchWeights {
    fn propose(p: &mut Picker) -> Option<Self> {
        Some(SetBranchWeights {
            branch: p.with_op(&[Op::BranchConditional])?,
            weights: [p.word() as u16, p.word() as u16],
        })
    }

    fn prepare(&self, v: &Variant) -> Option<Effect> {
        require!(self.weights != [0, 0]);
        set_literals(v.get_as(self.branch, &[Op::BranchConditional])?, 3, self.weights.map(u32::from).to_vec())
    }
}

record! {
    /// Marks a plain load or store as volatile or nontemporal.
    SetMemoryOperands { access: Ref, volatile: bool, nontemporal: bool }
}

impl Transform for SetMemoryOperands {
    fn propose(p: &mut Picker) -> Option<Self> {
        Some(SetMemoryOperands {
            access: p.with_op(&[Op::Load, Op::Store])?,
            volatile: p.below(4) == 0,
            nontemporal: p.coin(),
        })
    }

    fn prepare(&self, v: &Variant) -> Option<Effect> {
        let access = v.get_as(self.access, &[Op::Load, Op::Store])?;
        let start = if v.op(access) == Op::Load { 1 } else { 2 };
        require!(v.arg_count(access) == start && v.data_behind(v.arg(access, 0)).is_some());
        let flags = [(self.volatile, MemoryAccess::Volatile), (self.nontemporal, MemoryAccess::Nontemporal)];
        set_literals(access, start, vec![flags.iter().filter(|flag| flag.0).map(|flag| flag.1.0).sum()])
    }
}

choices!(Mark { NoContraction, RelaxedPrecision });

record! {
    /// Forbids contracting a float operation, or relaxes the precision of a value that does not matter.
    AddDecoration { instruction: Ref, decoration: Mark }
}

const FLOAT_ARITHMETIC: &[Op] = &[Op::FAdd, Op::FSub, Op::FMul, Op::FDiv, Op::Dot];

impl Transform for AddDecoration {
    fn propose(p: &mut Picker) -> Option<Self> {
        let (v, decoration) = (p.v, p.one_of(Mark::ALL)?);
        let instruction = match decoration {
            Mark::NoContraction => p.with_op(FLOAT_ARITHMETIC)?,
            Mark::RelaxedPrecision if p.coin() => v.name_spot(p.dead_spot()?).0,
            Mark::RelaxedPrecision => p.inst(&|id| v.facts.has(id, Fact::Irrelevant))?,
        };
        // A relaxed float that dead code stores looks like a loss of precision to a check that does not run the module.
        require!(decoration == Mark::NoContraction || !v.is_float(v.ty(v.get(instruction)?)));
        Some(AddDecoration { instruction, decoration })
    }

    fn prepare(&self, v: &Variant) -> Option<Effect> {
        let (inst, spot) = v.code(self.instruction).filter(|&(inst, _)| v.traits.is_shader && !v.is_decorated(inst))?;
        let is_number = v.is_word(v.scalar_of(v.ty(inst))) && (is_computation(v.op(inst)) || v.op(inst) == Op::Load);
        let kind = match self.decoration {
            Mark::NoContraction
                if FLOAT_ARITHMETIC.contains(&v.op(inst)) && !v.has_capability(Capability::FloatControls2) =>
            {
                Decoration::NoContraction
            }
            Mark::RelaxedPrecision if is_number && (v.facts.has(inst, Fact::Irrelevant) || v.is_dead(spot)) => {
                Decoration::RelaxedPrecision
            }
            _ => return None,
        };
        effect(move |v| v.ctx.decorate(inst, kind, &[]))
    }
}
