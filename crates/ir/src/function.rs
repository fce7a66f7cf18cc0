//! Functions and blocks. A block is known by its `OpLabel`, and lists its phis first and its merge
//! instruction and terminator last.

use crate::{Context, Id, Operand, Raw, RawFlow, Section};
use spirel_grammar::{FunctionControl, Op, StorageClass};

#[derive(Clone, Default)]
pub(crate) struct Block {
    pub insts: Vec<Id>,
    /// The block's position in its function's list.
    pub place: u32,
}

#[derive(Clone, Default)]
pub(crate) struct Function {
    pub params: Vec<Id>,
    pub blocks: Vec<Id>,
}

impl Context {
    /// Adds a function of this `OpTypeFunction` to the module, with its parameters and no blocks.
    pub fn add_function(&mut self, ty: Id, control: FunctionControl) -> Id {
        let result = self.arg(ty, 0);
        let function =
            self.declare(Section::Code, Op::Function, result, [Operand::Literal(control.0), Operand::Id(ty)]);
        let params = (1..self.arg_count(ty)).map(|at| self.create(Op::FunctionParameter, self.arg(ty, at), &[], &[]));
        let params = params.collect();
        self.set_params(function, params);
        function
    }

    /// A function's parameters.
    pub fn params(&self, function: Id) -> &[Id] {
        self.functions.get(&function).map_or(&[], |function| &function.params)
    }

    /// Changes a function's parameters. Its type is the caller's to change.
    pub fn set_params(&mut self, function: Id, params: Vec<Id>) {
        params.iter().for_each(|&param| self.inst_mut(param).parent = function);
        self.functions.entry(function).or_default().params = params;
    }

    /// A function's blocks, the entry first; none for a declaration.
    pub fn blocks(&self, function: Id) -> &[Id] {
        self.functions.get(&function).map_or(&[], |function| &function.blocks)
    }

    /// Creates an empty block at the end of a function.
    pub fn add_block(&mut self, function: Id) -> Id {
        let block = self.create_block();
        self.append_block(function, block);
        block
    }

    #[inline]
    pub(crate) fn place_block(&mut self, label: Id, function: Id, place: u32) {
        self.inst_mut(label).parent = function;
        let number = self.inst(label).start as usize;
        self.blocks[number].place = place;
    }

    #[inline]
    pub(crate) fn block(&self, label: Id) -> &Block {
        debug_assert_eq!(self.op(label), Op::Label);
        &self.blocks[self.inst(label).start as usize]
    }

    #[inline]
    pub(crate) fn list_mut(&mut self, label: Id) -> &mut Vec<Id> {
        let number = self.inst(label).start as usize;
        &mut self.blocks[number].insts
    }

    /// A block's instructions, without its label.
    #[inline]
    pub fn insts(&self, block: Id) -> &[Id] {
        &self.block(block).insts
    }

    /// The instructions of all of a function's blocks.
    #[inline]
    pub fn function_insts(&self, function: Id) -> impl Iterator<Item = Id> + '_ {
        let (mut blocks, mut rest) = (self.blocks(function).iter(), [].iter());
        std::iter::from_fn(move || {
            loop {
                match rest.next() {
                    Some(&inst) => return Some(inst),
                    None => rest = self.insts(*blocks.next()?).iter(),
                }
            }
        })
    }

    /// Places an instruction at the end of a block.
    #[inline]
    pub fn append(&mut self, block: Id, inst: Id) {
        self.adopt(block, inst);
        self.list_mut(block).push(inst);
    }

    #[inline]
    fn adopt(&mut self, block: Id, inst: Id) {
        let old = std::mem::replace(&mut self.inst_mut(inst).parent, block);
        self.displaced += usize::from(old.is_some() && old != block);
    }

    /// Places instructions at a position in a block. This costs the block's length.
    pub fn insert(&mut self, block: Id, position: usize, insts: &[Id]) {
        insts.iter().for_each(|&inst| self.adopt(block, inst));
        self.list_mut(block).splice(position..position, insts.iter().copied());
    }

    /// Places an instruction before a block's merge instruction and terminator.
    pub fn append_to_body(&mut self, block: Id, inst: Id) {
        self.insert(block, self.body_end(block), &[inst]);
    }

    /// The position after a block's phis or variables.
    pub fn body_start(&self, block: Id) -> usize {
        let is_prefix = |inst: Id| self.op(inst) == Op::Phi || self.is_variable(inst);
        self.insts(block).iter().take_while(|&&inst| is_prefix(inst)).count()
    }

    /// The position of a block's merge instruction, or else of its terminator.
    #[inline]
    pub fn body_end(&self, block: Id) -> usize {
        self.insts(block).len() - 1 - usize::from(self.merge_inst(block).is_some())
    }

    /// A block's last instruction.
    #[inline]
    pub fn terminator(&self, block: Id) -> Id {
        self.insts(block).last().copied().unwrap_or_default()
    }

    /// A header's `OpSelectionMerge` or `OpLoopMerge`.
    #[inline]
    pub fn merge_inst(&self, block: Id) -> Option<Id> {
        match *self.insts(block) {
            [.., merge, _] if matches!(self.op(merge), Op::SelectionMerge | Op::LoopMerge) => Some(merge),
            _ => None,
        }
    }

    /// The blocks that a block branches to, with repeats.
    #[inline]
    pub fn targets(&self, block: Id) -> impl DoubleEndedIterator<Item = Id> + '_ {
        let last = self.terminator(block);
        let span = self.span(last);
        let span = match self.op(last) {
            Op::Branch => span,
            Op::BranchConditional | Op::Switch => span.start + 1..span.end,
            _ => 0..0,
        };
        span.filter(|&at| self.is_id[at]).map(|at| self.resolve(self.pool[at]))
    }

    /// A block's phis.
    #[inline]
    pub fn phis(&self, block: Id) -> &[Id] {
        let insts = self.insts(block);
        &insts[..insts.iter().take_while(|&&inst| self.op(inst) == Op::Phi).count()]
    }

    /// A phi's values, each with the block that it comes from.
    #[inline]
    pub fn incoming(&self, phi: Id) -> impl Iterator<Item = (Id, Id)> + Clone + '_ {
        self.pool[self.span(phi)].chunks_exact(2).map(|pair| (self.resolve(pair[0]), self.resolve(pair[1])))
    }

    /// The value that a phi takes from a predecessor.
    pub fn incoming_from(&self, phi: Id, predecessor: Id) -> Option<Id> {
        self.incoming(phi).find(|&(_, from)| from == predecessor).map(|(value, _)| value)
    }

    /// Keeps the entries of a phi whose value and predecessor `keep` accepts.
    pub fn retain_incoming(&mut self, phi: Id, mut keep: impl FnMut(&Context, Id, Id) -> bool) {
        let mut len = 0;
        for index in (0..self.arg_count(phi)).step_by(2) {
            let (value, from) = (self.arg(phi, index), self.arg(phi, index + 1));
            if keep(self, value, from) {
                self.set_arg(phi, len, value);
                self.set_arg(phi, len + 1, from);
                len += 2;
            }
        }
        self.truncate_operands(phi, len);
    }

    /// Creates a Function variable, which is not placed yet.
    pub fn create_local(&mut self, pointee: Id) -> Id {
        let ty = self.type_pointer(StorageClass::Function, pointee);
        self.create(Op::Variable, ty, &[], &[StorageClass::Function.0])
    }

    /// Places variables at the start of a function.
    pub fn add_locals(&mut self, function: Id, variables: &[Id]) {
        self.insert(self.blocks(function)[0], 0, variables);
    }

    /// Drops removed blocks and instructions, and those that moved elsewhere, from a function's lists.
    pub fn drop_removed(&mut self, function: Id) {
        let mut blocks = self.take_blocks(function);
        blocks.retain(|&block| !self.is_removed(block));
        for &block in &blocks {
            let mut insts = self.take_insts(block);
            insts.retain(|&inst| !self.is_removed(inst) && self.parent(inst) == block);
            *self.list_mut(block) = insts;
        }
        self.set_blocks(function, blocks);
    }

    /// [`Context::drop_removed`], and stores the replacements of the function's operands.
    pub fn settle_function(&mut self, function: Id) {
        self.drop_removed(function);
        for inst in self.function_insts(function).collect::<Vec<_>>() {
            self.settle_args(inst);
        }
    }
}
