//! Writing runs of instructions.

use crate::{Context, Id, Loc, Operand};
use spirel_grammar::{ExtSet, Op};
use std::ops::{Deref, DerefMut};

/// Appends instructions to a block, all at one source location. It also stands for its context.
pub struct Builder<'c> {
    ctx: &'c mut Context,
    /// The block that instructions go to.
    pub block: Id,
    /// The location that instructions get.
    pub loc: Loc,
}

impl Deref for Builder<'_> {
    type Target = Context;
    #[inline]
    fn deref(&self) -> &Context {
        self.ctx
    }
}

impl DerefMut for Builder<'_> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Context {
        self.ctx
    }
}

impl Context {
    /// A builder at the end of a block.
    #[inline]
    pub fn builder(&mut self, block: Id, loc: Loc) -> Builder<'_> {
        Builder { ctx: self, block, loc }
    }

    /// Visits a block's instructions with a builder that stands just before each, in linear time.
    /// An instruction stays unless `visit` removes or replaces it. If `visit` ends the block and
    /// moves the builder to another, the rest goes there.
    #[inline]
    pub fn rebuild_block(&mut self, block: Id, mut visit: impl FnMut(&mut Builder, Id)) {
        let mut insts = std::mem::take(&mut self.spare);
        insts.append(self.list_mut(block));
        let mut builder = self.builder(block, Loc::NONE);
        // Nothing may come between a merge instruction and its branch, so both are visited before either is placed.
        let is_merge = |inst: Id| matches!(builder.op(inst), Op::SelectionMerge | Op::LoopMerge);
        let (body, ending) =
            insts.split_at(insts.len() - if matches!(insts[..], [.., merge, _] if is_merge(merge)) { 2 } else { 0 });
        let mut show = |builder: &mut Builder, inst: Id| {
            if !builder.is_removed(inst) {
                builder.loc = builder.ctx.loc(inst);
                visit(builder, inst);
            }
        };
        let keep = |builder: &mut Builder, inst: Id| {
            if !builder.is_removed(inst) {
                builder.ctx.append(builder.block, inst);
            }
        };
        for &inst in body {
            show(&mut builder, inst);
            keep(&mut builder, inst);
        }
        ending.iter().for_each(|&inst| show(&mut builder, inst));
        ending.iter().for_each(|&inst| keep(&mut builder, inst));
        insts.clear();
        self.spare = insts;
    }

    /// [`Context::rebuild_block`] on every block of a function.
    pub fn rebuild_function(&mut self, function: Id, mut visit: impl FnMut(&mut Builder, Id)) {
        for block in self.blocks(function).to_vec() {
            self.rebuild_block(block, &mut visit);
        }
    }

    /// Builds instructions at a position in a block. This costs the block's length.
    pub fn build_at<T>(&mut self, block: Id, position: usize, build: impl FnOnce(&mut Builder) -> T) -> T {
        let rest = self.list_mut(block).split_off(position);
        let loc = rest.first().map_or(Loc::NONE, |&next| self.loc(next));
        let result = build(&mut self.builder(block, loc));
        self.list_mut(block).extend(rest);
        result
    }
}

impl Builder<'_> {
    /// Places an instruction that was created or cloned before.
    #[inline]
    pub fn place(&mut self, inst: Id) -> Id {
        self.ctx.set_loc(inst, self.loc);
        self.ctx.append(self.block, inst);
        inst
    }

    /// Adds an instruction whose operands are `ids` and then `literals`.
    #[inline]
    pub fn add(&mut self, op: Op, ty: Id, ids: &[Id], literals: &[u32]) -> Id {
        let inst = self.ctx.create(op, ty, ids, literals);
        self.place(inst)
    }

    /// Adds an instruction with any operands.
    pub fn add_mixed(&mut self, op: Op, ty: Id, operands: impl IntoIterator<Item = Operand>) -> Id {
        let inst = self.ctx.create_mixed(op, ty, operands);
        self.place(inst)
    }

    /// Adds an extended instruction, importing its set if need be.
    pub fn ext(&mut self, set: ExtSet, number: u32, ty: Id, args: &[Id]) -> Id {
        let head = [Operand::Id(self.ctx.require_import(set)), Operand::Literal(number)];
        self.add_mixed(Op::ExtInst, ty, head.into_iter().chain(Operand::list(args, &[])))
    }

    /// Adds a load through a typed pointer.
    pub fn load(&mut self, pointer: Id) -> Id {
        self.add(Op::Load, self.pointee(self.ty(pointer)), &[pointer], &[])
    }

    /// Adds a store.
    pub fn store(&mut self, pointer: Id, value: Id) -> Id {
        self.add(Op::Store, Id::NONE, &[pointer, value], &[])
    }

    /// Adds an `OpCompositeExtract`.
    pub fn extract(&mut self, composite: Id, path: &[u32]) -> Id {
        let ty = path.iter().fold(self.ty(composite), |ty, &index| self.element_type(ty, index));
        self.add(Op::CompositeExtract, ty, &[composite], path)
    }

    /// Adds an `OpAccessChain` from a typed pointer.
    pub fn access(&mut self, base: Id, indices: &[Id]) -> Id {
        let class = self.storage_class(self.ty(base));
        let pointee = self.indexed_type(self.pointee(self.ty(base)), indices.iter().copied());
        let ty = self.type_pointer(class, pointee);
        self.add_mixed(Op::AccessChain, ty, [Operand::Id(base)].into_iter().chain(Operand::list(indices, &[])))
    }

    /// Adds an `OpBranch`.
    pub fn branch(&mut self, target: Id) -> Id {
        self.add(Op::Branch, Id::NONE, &[target], &[])
    }
}
