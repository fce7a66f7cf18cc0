//! Places in functions: where code can go, what is available there, and which operands can change.

use crate::facts::Fact;
use crate::variant::{Ref, Variant};
use serde::{Deserialize, Serialize};
use spirel_grammar::{Class, ExtSet, Op, ShaderDebugOp, StorageClass};
use spirel_ir::{Builder, Effects, Flow, Id, Operand, Raw, RawFlow};
use std::rc::Rc;

/// A position in the body of a reachable block.
#[derive(Clone, Copy)]
pub(crate) struct Spot {
    pub function: Id,
    pub block: Id,
    /// The block's number in its function's [`Flow`].
    pub number: usize,
    pub index: usize,
}

/// A position as a record names it: before the first instruction, or if the record that made that one
/// is gone, before the second, which is the next that the input has.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Place(pub Ref, pub Ref);

/// One operand of an instruction, as a record names it.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Use {
    pub user: Ref,
    pub operand: usize,
}

/// An operand that can take any equal value.
#[derive(Clone, Copy)]
pub(crate) struct Site {
    pub user: Id,
    pub operand: usize,
    pub value: Id,
    /// Where the value is needed. For a phi, that is the end of the predecessor.
    pub spot: Spot,
}

impl Variant {
    pub(crate) fn flow(&self, function: Id) -> Rc<Flow> {
        let mut flows = self.flows.borrow_mut();
        Rc::clone(flows.entry(function).or_insert_with(|| Rc::new(Flow::new(self, function))))
    }

    /// The position after a block's last phi or variable.
    pub(crate) fn code_start(&self, block: Id) -> usize {
        let is_prefix = |&inst: &Id| matches!(self.op(inst), Op::Phi | Op::Variable | Op::UntypedVariableKHR);
        self.insts(block).iter().rposition(is_prefix).map_or(0, |last| last + 1)
    }

    pub(crate) fn spot_in(&self, block: Id, index: usize) -> Option<Spot> {
        let function = self.parent(block);
        let flow = self.flow(function);
        let number = flow.cfg.find(self, block).filter(|&number| flow.cfg.is_reachable(number))?;
        (index >= self.code_start(block)).then(|| Spot {
            function,
            block,
            number,
            index: index.min(self.body_end(block)),
        })
    }

    /// The place before a block's merge instruction and terminator.
    pub(crate) fn end_of(&self, block: Id) -> Option<Spot> {
        self.spot_in(block, usize::MAX)
    }

    pub(crate) fn spot_before(&self, inst: Id) -> Option<Spot> {
        let block = Some(self.parent(inst)).filter(|&block| self.op(block) == Op::Label)?;
        self.spot_in(block, self.insts(block).iter().position(|&other| other == inst)?)
    }

    pub(crate) fn spot(&self, before: Place) -> Option<Spot> {
        [before.0, before.1].into_iter().find_map(|name| self.spot_before(self.get(name)?))
    }

    /// A named instruction in a block, and the place before it.
    pub(crate) fn code(&self, name: Ref) -> Option<(Id, Spot)> {
        let inst = self.get(name)?;
        Some((inst, self.spot_before(inst)?))
    }

    /// The end of a named block.
    pub(crate) fn block_end(&self, label: Ref) -> Option<Spot> {
        self.end_of(self.get_as(label, &[Op::Label])?)
    }

    pub(crate) fn name_spot(&self, spot: Spot) -> Place {
        const MOST_BLOCKS: usize = 16;
        let onward = |&(block, _): &(Id, usize)| {
            let next = self.merge_inst(block).map(|merge| self.arg(merge, 0)).or_else(|| self.targets(block).next())?;
            Some((next, self.code_start(next)))
        };
        let blocks = std::iter::successors(Some((spot.block, spot.index)), onward).take(MOST_BLOCKS);
        let mut names = blocks.flat_map(|(block, start)| &self.insts(block)[start..]).map(|&inst| self.name_of(inst));
        let next = names.clone().next().unwrap_or_default();
        Place(next, names.find(|&name| self.is_of_input(name)).filter(|&name| name != next).unwrap_or_default())
    }

    /// Whether a constant, a parameter or an instruction's result can be used at a place.
    pub(crate) fn is_available(&self, value: Id, spot: Spot) -> bool {
        let home = self.parent(value);
        self.ty(value).is_some()
            && match self.op(home) {
                Op::Label if home == spot.block => self.insts(home)[..spot.index].contains(&value),
                Op::Label if self.parent(home) == spot.function => {
                    let flow = self.flow(spot.function);
                    flow.cfg.find(self, home).is_some_and(|home| flow.dominators().dominates(home, spot.number))
                }
                Op::Label => false,
                Op::Function => home == spot.function,
                _ => self.op(value).is_constant(),
            }
    }

    pub(crate) fn is_dead(&self, spot: Spot) -> bool {
        let flow = self.flow(spot.function);
        let mut dominators =
            std::iter::successors(Some(spot.number), |&at| (at != 0).then(|| flow.dominators().parent(at)));
        self.facts.has(spot.function, Fact::Dead) || dominators.any(|at| self.facts.has(flow.cfg.label(at), Fact::Dead))
    }

    /// Whether a place lies in a continue construct, from which code cannot break or return.
    pub(crate) fn is_continuing(&self, spot: Spot) -> bool {
        let flow = self.flow(spot.function);
        flow.constructs.in_continue(spot.number) || flow.constructs.continue_of(spot.number).is_some()
    }

    pub(crate) fn is_loop_header(&self, block: Id) -> bool {
        self.merge_inst(block).is_some_and(|merge| self.op(merge) == Op::LoopMerge)
    }

    /// Whether what follows a place can go into another block. A sampled image must stay with its users, and
    /// a function's debug definition in its first block.
    pub(crate) fn can_part(&self, spot: Spot) -> bool {
        let (before, after) = self.insts(spot.block).split_at(spot.index);
        let is_tied = |&inst: &Id| {
            self.args(inst).any(|arg| self.op(arg) == Op::SampledImage && before.contains(&arg))
                || self.debug_op(inst) == Some(ShaderDebugOp::DebugFunctionDefinition)
        };
        !after.iter().any(is_tied)
    }

    /// A place at which its block can be split.
    pub(crate) fn cut_spot(&self, before: Place) -> Option<Spot> {
        self.spot(before).filter(|&spot| !self.is_loop_header(spot.block) && self.can_part(spot))
    }

    pub(crate) fn site(&self, at: Use) -> Option<Site> {
        self.site_of(self.get(at.user)?, at.operand)
    }

    pub(crate) fn site_of(&self, user: Id, operand: usize) -> Option<Site> {
        self.site_holding(user, operand, self.operands(user).nth(operand)?)
    }

    /// Every operand of an instruction that can change.
    pub(crate) fn sites_of(&self, user: Id) -> impl Iterator<Item = Site> {
        self.operands(user).enumerate().filter_map(move |(operand, held)| self.site_holding(user, operand, held))
    }

    fn site_holding(&self, user: Id, operand: usize, held: Operand) -> Option<Site> {
        let Operand::Id(value) = held else { return None };
        (self.op(self.parent(user)) == Op::Label && self.takes_any_equal(user, operand, value)).then_some(())?;
        let spot = match self.op(user) {
            Op::Phi => self.end_of(self.arg(user, operand + 1))?,
            _ => self.spot_before(user)?,
        };
        Some(Site { user, operand, value, spot })
    }

    pub(crate) fn name_site(&self, site: Site) -> Use {
        Use { user: self.name_of(site.user), operand: site.operand }
    }

    /// Many operands must be constants, declarations or dynamically uniform, so only these can change.
    fn takes_any_equal(&self, user: Id, operand: usize, value: Id) -> bool {
        if self.is_pointer_type(self.ty(value)) {
            return operand == 0 && matches!(self.op(user), Op::Load | Op::Store | Op::AccessChain);
        }
        self.is_data(self.ty(value))
            && match self.op(user) {
                // Arithmetic keeps a float's value, but not the bits of a NaN or a denormal.
                Op::Bitcast => !self.is_float(self.ty(value)),
                Op::Phi | Op::ReturnValue | Op::FunctionCall | Op::BranchConditional | Op::Switch => true,
                Op::Store | Op::ImageSampleImplicitLod | Op::ImageSampleExplicitLod | Op::ImageFetch => operand == 1,
                Op::ExtInst => {
                    self.ext_inst(user).is_some_and(|(set, _)| set == ExtSet::Glsl)
                        && self.effects(user) == Effects::PURE
                }
                Op::AccessChain | Op::InBoundsAccessChain => {
                    let base = self.ty(self.arg(user, 0));
                    let indexed = self.indexed_type(self.pointee(base), self.args(user).take(operand).skip(1));
                    let picks_no_descriptor = match self.storage_class(base) {
                        StorageClass::Function | StorageClass::Private | StorageClass::Workgroup => true,
                        StorageClass::StorageBuffer => operand > 1,
                        _ => false,
                    };
                    picks_no_descriptor && self.op(indexed) != Op::TypeStruct
                }
                op => is_computation(op),
            }
    }

    /// Writes instructions at a place.
    pub(crate) fn build<T>(&mut self, spot: Spot, write: impl FnOnce(&mut Builder) -> T) -> T {
        self.ctx.build_at(spot.block, spot.index, write)
    }

    /// Writes instructions before one that is no phi, variable or terminator of a header.
    pub(crate) fn build_before<T>(&mut self, next: Id, write: impl FnOnce(&mut Builder) -> T) -> T {
        let block = self.parent(next);
        self.ctx.build_at(block, self.insts(block).iter().take_while(|&&inst| inst != next).count(), write)
    }

    /// Makes an operand the value that `write` computes just before it is needed.
    pub(crate) fn substitute(&mut self, site: Site, write: impl FnOnce(&mut Builder) -> Id) -> Id {
        let value = self.build(site.spot, write);
        self.ctx.set_arg(site.user, site.operand, value);
        value
    }

    /// Writes at the end of a block that has no terminator yet.
    pub(crate) fn fill(&mut self, block: Id) -> Builder<'_> {
        self.ctx.builder(block, spirel_ir::Loc::NONE)
    }

    /// Takes an instruction out of its block.
    pub(crate) fn detach(&mut self, inst: Id) {
        let block = self.parent(inst);
        let mut insts = self.ctx.take_insts(block);
        insts.retain(|&other| other != inst);
        self.ctx.restore_insts(block, insts);
    }

    fn place_after(&mut self, previous: Id, block: Id) -> Id {
        let function = self.parent(previous);
        let mut blocks = self.ctx.take_blocks(function);
        blocks.insert(blocks.iter().position(|&other| other == previous).map_or(blocks.len(), |at| at + 1), block);
        self.ctx.set_blocks(function, blocks);
        block
    }

    /// An empty block that follows another in the layout.
    pub(crate) fn block_after(&mut self, previous: Id) -> Id {
        let block = self.ctx.create_block();
        self.place_after(previous, block)
    }

    /// Splits a block, and returns the second part, which the first branches to.
    pub(crate) fn cut(&mut self, spot: Spot) -> Id {
        let tail = self.ctx.split_block(spot.block, spot.index);
        self.place_after(spot.block, tail)
    }

    /// [`Variant::cut`], which leaves the first part without a terminator.
    pub(crate) fn open(&mut self, spot: Spot) -> Id {
        let tail = self.cut(spot);
        self.detach(self.terminator(spot.block));
        tail
    }
}

/// The composite, conversion, arithmetic, logical and bit instructions of SPIR-V 1.0 that take no pointer.
pub(crate) fn is_computation(op: Op) -> bool {
    op.0 <= Op::BitCount.0
        && match op.class() {
            Class::Composite | Class::Arithmetic | Class::RelationalandLogical | Class::Bit => true,
            Class::Conversion => op.0 <= Op::QuantizeToF16.0 || op == Op::Bitcast,
            _ => false,
        }
}
