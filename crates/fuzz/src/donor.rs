//! Functions from other modules. Whatever the receiver might lack is left behind: resources become
//! private variables, and an operation on anything but 32-bit data gives zero.

use crate::Error;
use crate::build::Build;
use crate::place::is_computation;
use crate::values::is_total;
use rustc_hash::FxHashMap;
use spirel_binary::Module;
use spirel_grammar::{Capability, ExtSet, FunctionControl, GlslOp, Op, StorageClass, Version};
use spirel_ir::{CallGraph, Cfg, Constructs, Context, Effects, Id, Loc, Operand, RawFlow, Section};
use std::collections::hash_map::Entry;

/// The most instructions of a function and its callees.
const LARGEST_DONATION: usize = 250;
const LONGEST_COMPOSITE: u32 = 32;
const RUNTIME_ARRAY_LENGTH: u32 = 4;
/// How often all the loops of a function that is safe to call may go round together.
const MOST_ITERATIONS: u64 = 6;

/// A module whose functions can be added to variants.
pub struct Donor {
    ctx: Context,
    /// Each is a function, after those that it calls.
    pub(crate) donations: Vec<Vec<Id>>,
}

impl Donor {
    /// Checks that a module is a valid shader with a function of a suitable size.
    pub fn new(module: &Module) -> Result<Donor, Error> {
        let rules = spirel_val::Options { skip_block_layout: true, ..Default::default() };
        if let Err(report) = spirel_val::validate(module, &rules) {
            let cause = report.diagnostics.first().map_or("", |first| &first.message);
            return Err(Error::Unusable(format!("it is not valid: {cause}")));
        }
        let ctx = Context::load(module)?;
        let graph = CallGraph::new(&ctx);
        if !ctx.has_capability(Capability::Shader) {
            return Err(Error::Unusable("it is no shader".into()));
        }
        let size = |function: Id| ctx.blocks(function).iter().map(|&block| ctx.insts(block).len()).sum::<usize>();
        let mut donations: Vec<Vec<Id>> = Vec::new();
        for &root in graph.bottom_up().iter().filter(|&&root| (1..=LARGEST_DONATION).contains(&size(root))) {
            // A call of a function that is left behind gives zero.
            let mut room = LARGEST_DONATION - size(root);
            let mut fits = |last: Id| room.checked_sub(size(last)).map(|left| room = left).is_some();
            let is_callee = |&last: &Id| graph.callees(root).contains(&last);
            let callees = donations.iter().filter_map(|list| list.last().copied()).filter(is_callee);
            donations.push(callees.filter(|&callee| fits(callee)).chain([root]).collect());
        }
        if donations.is_empty() {
            return Err(Error::Unusable(format!("it has no function of at most {LARGEST_DONATION} instructions")));
        }
        Ok(Donor { ctx, donations })
    }

    /// A module that holds a donation and nothing else.
    pub(crate) fn extract(&self, donation: usize, make_safe: bool) -> Option<Vec<u32>> {
        let mut to = Context::new(Version::new(1, 0));
        to.require_capability(Capability::Shader);
        to.require_capability(Capability::Linkage);
        to.declare(Section::MemoryModel, Op::MemoryModel, Id::NONE, Operand::list(&[], &[0, 1]));
        transplant(&self.ctx, &self.donations[donation], &mut to, make_safe)?;
        to.emit().ok()
    }
}

/// The copies that [`transplant`] made.
pub(crate) struct Transplanted {
    pub functions: Vec<Id>,
    pub privates: Vec<Id>,
}

/// Copies functions, each listed after those that it calls. On failure `to` is of no further use.
pub(crate) fn transplant(from: &Context, functions: &[Id], to: &mut Context, make_safe: bool) -> Option<Transplanted> {
    let mut copier = Copier { from, to, make_safe, copies: FxHashMap::default(), privates: Vec::new() };
    let functions = functions.iter().map(|&function| copier.function(function)).collect::<Option<_>>()?;
    Some(Transplanted { functions, privates: copier.privates })
}

struct Copier<'a> {
    from: &'a Context,
    to: &'a mut Context,
    make_safe: bool,
    /// `None` for a global that cannot be copied.
    copies: FxHashMap<Id, Option<Id>>,
    privates: Vec<Id>,
}

impl Copier<'_> {
    fn known(&self, id: Id) -> Option<Id> {
        self.copies.get(&id).copied().flatten()
    }

    fn global(&mut self, wanted: Id) -> Option<Id> {
        let from = self.from;
        let mut pending = vec![(wanted, false)];
        while let Some((id, is_ready)) = pending.pop() {
            if is_ready {
                let copy = self.copy_global(id);
                self.copies.insert(id, copy);
            } else if let Entry::Vacant(entry) = self.copies.entry(id) {
                // This also ends the cycles that pointers can form.
                entry.insert(None);
                pending.push((id, true));
                let parts =
                    from.args(id).filter(|&part| from.op(part).is_type() || from.op(id) == Op::ConstantComposite);
                pending.extend(parts.chain(from.ty(id).some()).map(|part| (part, false)));
            }
        }
        self.known(wanted)
    }

    /// The copy of a type that is no pointer.
    fn data(&self, ty: Id) -> Option<Id> {
        self.known(ty).filter(|&ty| !self.to.is_pointer_type(ty) && self.to.op(ty) != Op::TypeVoid)
    }

    fn copy_global(&mut self, id: Id) -> Option<Id> {
        let (from, op) = (self.from, self.from.op(id));
        let count = from.element_count(id).filter(|count| (1..=LONGEST_COMPOSITE).contains(count));
        let (ty, ids, literals): (Id, Vec<Id>, &[u32]) = match op {
            Op::TypeVoid | Op::TypeBool => (Id::NONE, vec![], &[]),
            Op::TypeInt if from.literal(id, 0) == 32 => (Id::NONE, vec![], from.words(id)),
            Op::TypeFloat if from.words(id) == [32] => (Id::NONE, vec![], &[32]),
            Op::TypeVector | Op::TypeMatrix if count? <= 4 => {
                (Id::NONE, vec![self.data(from.arg(id, 0))?], &from.words(id)[1..])
            }
            Op::TypeArray | Op::TypeRuntimeArray => {
                let count = if op == Op::TypeArray { count? } else { RUNTIME_ARRAY_LENGTH };
                let parts = [self.data(from.arg(id, 0))?, self.to.constant_u32(count)];
                return Some(self.to.intern(Op::TypeArray, Id::NONE, Operand::list(&parts, &[])));
            }
            Op::TypeStruct if count.is_some() => {
                (Id::NONE, from.args(id).map(|part| self.data(part)).collect::<Option<_>>()?, &[])
            }
            Op::TypePointer => {
                let class = match from.storage_class(id) {
                    StorageClass::Function => StorageClass::Function,
                    StorageClass::PhysicalStorageBuffer => return None,
                    _ => StorageClass::Private,
                };
                let pointee = self.data(from.pointee(id))?;
                return Some(self.to.type_pointer(class, pointee));
            }
            Op::Variable => {
                let ty = self.known(from.ty(id))?;
                let operands =
                    [Operand::Literal(StorageClass::Private.0), Operand::Id(self.to.null(self.to.pointee(ty)))];
                self.privates.push(self.to.declare(Section::Globals, op, ty, operands));
                return self.privates.last().copied();
            }
            Op::Constant | Op::ConstantTrue | Op::ConstantFalse => (self.data(from.ty(id))?, vec![], from.words(id)),
            Op::ConstantComposite => {
                (self.data(from.ty(id))?, from.args(id).map(|part| self.known(part)).collect::<Option<_>>()?, &[])
            }
            _ => return None,
        };
        Some(self.to.intern(op, ty, Operand::list(&ids, literals)))
    }

    /// The copy of an operand, or zero for data that was left behind.
    fn value(&mut self, id: Id) -> Option<Id> {
        let is_global = self.from.parent(id).is_none() && self.from.op(id) != Op::Function;
        let copy = if is_global { self.global(id) } else { self.known(id) };
        copy.or_else(|| {
            self.global(self.from.ty(id).some()?);
            let ty = self.data(self.from.ty(id)).filter(|_| self.from.op(id) != Op::Function)?;
            Some(self.to.null(ty))
        })
    }

    fn function(&mut self, function: Id) -> Option<Id> {
        let from = self.from;
        from.blocks(function).first()?;
        let result = self.global(from.ty(function)).filter(|&ty| !self.to.is_pointer_type(ty))?;
        let params: Vec<Id> =
            from.params(function).iter().map(|&param| self.global(from.ty(param))).collect::<Option<_>>()?;
        let ty = self.to.type_function(result, &params);
        let copy = self.to.add_function(ty, FunctionControl::None);
        self.copies.extend(from.params(function).iter().copied().zip(self.to.params(copy).iter().copied().map(Some)));
        let cfg = Cfg::new(from, function);
        let constructs = Constructs::new(from, &cfg);
        let blocks: Vec<Id> = cfg.blocks().iter().map(|_| self.to.add_block(copy)).collect();
        self.copies.extend(cfg.blocks().iter().copied().zip(blocks.iter().copied().map(Some)));
        for (number, &block) in blocks.iter().enumerate() {
            let insts = from.insts(cfg.label(number));
            let (body, end) = insts.split_at(from.body_end(cfg.label(number)));
            for &inst in body {
                let copy = self.instruction(inst, block);
                self.copies.insert(inst, copy);
            }
            end.iter().try_for_each(|&inst| self.control(inst, block, result, constructs.in_continue(number)))?;
        }
        for &phi in cfg.blocks().iter().flat_map(|&block| from.phis(block)) {
            if let Some(copy) = self.known(phi) {
                let entries: Vec<Id> = from.args(phi).map(|arg| self.value(arg)).collect::<Option<_>>()?;
                self.to.rewrite(copy, Op::Phi, &entries, &[]);
            }
        }
        if self.make_safe {
            let loops = cfg.numbers().filter(|&block| cfg.continue_target(block).is_some());
            let loops = loops.map(|header| (!constructs.in_continue(header)).then_some(blocks[header]));
            limit_loops(self.to, copy, &loops.collect::<Option<Vec<Id>>>()?)?;
        }
        // Only now, so that no call can recurse.
        self.copies.insert(function, Some(copy));
        Some(copy)
    }

    /// The first `count` operands.
    fn operands(&mut self, inst: Id, count: usize) -> Option<Vec<Operand>> {
        let operands = self.from.operands(inst).take(count);
        let copy =
            |operand| if let Operand::Id(id) = operand { self.value(id).map(Operand::Id) } else { Some(operand) };
        operands.map(copy).collect()
    }

    fn control(&mut self, inst: Id, block: Id, result: Id, in_continue: bool) -> Option<()> {
        let (from, op) = (self.from, self.from.op(inst));
        let operands = match op {
            Op::SelectionMerge => [self.operands(inst, 1)?, vec![Operand::Literal(0)]].concat(),
            Op::LoopMerge => [self.operands(inst, 2)?, vec![Operand::Literal(0)]].concat(),
            Op::BranchConditional if from.arg(inst, 1) == from.arg(inst, 2) => return None,
            Op::BranchConditional => self.operands(inst, 3)?,
            Op::Branch | Op::Switch | Op::Return | Op::ReturnValue => self.operands(inst, usize::MAX)?,
            _ => return (!in_continue).then(|| self.to.builder(block, Loc::NONE).return_zero(result)),
        };
        self.to.builder(block, Loc::NONE).add_mixed(op, Id::NONE, operands);
        Some(())
    }

    /// Whether an operation is defined for all operands.
    fn is_safe(&self, inst: Id) -> bool {
        match (self.from.op(inst), self.from.ext_inst(inst)) {
            (Op::VectorShuffle, _) => !self.from.words(inst)[2..].contains(&u32::MAX),
            (_, Some((_, number))) => matches!(
                GlslOp(number),
                GlslOp::FAbs | GlslOp::Floor | GlslOp::SMin | GlslOp::SMax | GlslOp::UMin | GlslOp::UMax
            ),
            (op, _) => is_total(op),
        }
    }

    fn instruction(&mut self, inst: Id, block: Id) -> Option<Id> {
        let (from, op) = (self.from, self.from.op(inst));
        let ty = if op == Op::Store { Id::NONE } else { self.global(from.ty(inst).some()?)? };
        let is_pointer = |id: Id| from.is_pointer_type(from.ty(id));
        let is_glsl =
            from.ext_inst(inst).is_some_and(|(set, _)| set == ExtSet::Glsl) && from.effects(inst) == Effects::PURE;
        let operands = match op {
            Op::Variable => {
                vec![Operand::Literal(StorageClass::Function.0), Operand::Id(self.to.null(self.to.pointee(ty)))]
            }
            Op::Load => self.operands(inst, 1)?,
            Op::Store => self.operands(inst, 2)?,
            Op::AccessChain | Op::InBoundsAccessChain => return self.access_chain(inst, block),
            Op::FunctionCall => {
                let is_declaration = |id: Id| matches!(from.op(id), Op::Variable | Op::FunctionParameter);
                from.args(inst).skip(1).all(|arg| !is_pointer(arg) || is_declaration(arg)).then_some(())?;
                self.operands(inst, usize::MAX)?
            }
            _ if is_pointer(inst) || from.args(inst).any(is_pointer) => return None,
            Op::Phi => Vec::new(),
            // Older versions select only scalars, and vectors lane by lane.
            Op::Select if from.element_count(from.ty(inst)) != from.element_count(from.ty(from.arg(inst, 0))) => {
                return None;
            }
            _ if !is_glsl && !is_computation(op) => return None,
            _ if self.make_safe && !self.is_safe(inst) => {
                return self.value(from.args(inst).find(|&arg| from.ty(arg) == from.ty(inst))?);
            }
            Op::ExtInst => {
                let args: Vec<Id> = from.args(inst).skip(1).map(|arg| self.value(arg)).collect::<Option<_>>()?;
                return Some(self.to.builder(block, Loc::NONE).ext(ExtSet::Glsl, from.literal(inst, 1), ty, &args));
            }
            _ => self.operands(inst, usize::MAX)?,
        };
        Some(self.to.builder(block, Loc::NONE).add_mixed(op, ty, operands))
    }

    fn access_chain(&mut self, inst: Id, block: Id) -> Option<Id> {
        let mut args: Vec<Id> = self.from.args(inst).map(|arg| self.value(arg)).collect::<Option<_>>()?;
        let mut b = self.to.builder(block, Loc::NONE);
        let mut ty = b.pointee(b.ty(args[0]));
        for index in &mut args[1..] {
            let (count, known) = (b.element_count(ty)?, b.int_value(*index));
            match known {
                Some(known) => *index = b.like(*index, known % u64::from(count)),
                None if self.make_safe => *index = b.clamp_index(*index, count),
                None => {}
            }
            ty = b.element_type(ty, known.unwrap_or(0) as u32);
        }
        Some(b.access(args[0], &args[1..]))
    }
}

/// Makes a function return once its loops have gone round a few times. That needs no new edge into old code.
fn limit_loops(ctx: &mut Context, function: Id, headers: &[Id]) -> Option<()> {
    if headers.is_empty() {
        return Some(());
    }
    let zero = ctx.constant_u32(0);
    let counter = ctx.create_local(ctx.ty(zero));
    ctx.extend_operands(counter, [Operand::Id(zero)]);
    ctx.add_locals(function, &[counter]);
    for &header in headers {
        let merge = ctx.take_merge_inst(header)?;
        let needs_no_merge =
            ctx.targets(header).count() == 1 || ctx.targets(header).any(|to| ctx.args(merge).any(|exit| exit == to));
        (needs_no_merge && ctx.arg(merge, 1) != header).then_some(())?;
        let body = ctx.split_block(header, ctx.body_start(header));
        let (check, leave) = (ctx.add_block(function), ctx.add_block(function));
        ctx.append_block(function, body);
        ctx.retarget(header, body, check);
        ctx.append_to_body(header, merge);
        let (result, mut b) = (ctx.ty(function), ctx.builder(check, Loc::NONE));
        let count = b.load(counter);
        let (next, limit) = (b.apply_bits(Op::IAdd, count, 1), b.like(count, MOST_ITERATIONS));
        b.store(counter, next);
        let is_over = b.compare(Op::UGreaterThan, next, limit);
        b.fork(is_over, [leave, body], Some(body));
        ctx.builder(leave, Loc::NONE).return_zero(result);
    }
    ctx.sort_blocks(function);
    Some(())
}
