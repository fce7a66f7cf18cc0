//! Removes the members of structs that nothing uses. Offsets are decorations, so the rest stay in place.

use crate::analysis::globals::shares_workgroup_memory;
use crate::analysis::memory::is_volatile;
use crate::editor::Session;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use spirel_grammar::{Decoration, Op, StorageClass};
use spirel_ir::{Changes, Context, Id, Operand, Section};

/// An instruction's indices into a composite: the type that they start in, and the first one's operand.
fn path_of(ctx: &Context, inst: Id) -> Option<(Id, usize)> {
    let skip = usize::from(ctx.op(inst) == Op::SpecConstantOp);
    let type_of = |index: usize| ctx.ty(ctx.arg(inst, skip + index));
    let (ty, first) = match if skip == 1 { Op(ctx.literal(inst, 0) as u16) } else { ctx.op(inst) } {
        Op::AccessChain | Op::InBoundsAccessChain | Op::ArrayLength => (ctx.pointee(type_of(0)), 1),
        Op::PtrAccessChain | Op::InBoundsPtrAccessChain => (ctx.pointee(type_of(0)), 2),
        Op::CompositeExtract => (type_of(0), 1),
        Op::CompositeInsert => (type_of(1), 2),
        _ => return None,
    };
    Some((ty, skip + first))
}

/// The structs that an instruction indexes, each with the member and the operand that names it.
fn steps(ctx: &Context, inst: Id) -> SmallVec<[(Id, u32, usize); 4]> {
    let mut steps = SmallVec::new();
    let Some((mut ty, first)) = path_of(ctx, inst) else { return steps };
    for (position, operand) in ctx.operands(inst).enumerate().skip(first) {
        if ctx.is_plain_type(ty) {
            break;
        }
        let index = match operand {
            Operand::Literal(index) => index,
            Operand::Id(index) => ctx.int_value(index).unwrap_or(0) as u32,
        };
        steps.extend((ctx.op(ty) == Op::TypeStruct).then_some((ty, index, position)));
        ty = ctx.element_type(ty, index);
    }
    steps
}

#[derive(Default)]
struct Usage {
    members: FxHashSet<(Id, u32)>,
    /// The types whose layout matters as a whole, with all within them.
    whole: FxHashSet<Id>,
}

impl Usage {
    fn use_whole(&mut self, ctx: &Context, ty: Id) {
        let mut pending: SmallVec<[Id; 8]> = smallvec::smallvec![ty];
        while let Some(ty) = pending.pop() {
            if !ctx.is_plain_type(ty) && ctx.op(ty).is_type() && self.whole.insert(ty) {
                pending.extend(ctx.args(ty));
            }
        }
    }

    #[rustfmt::skip]
    fn scan(&mut self, ctx: &Context, inst: Id) {
        let is_local = |pointer: Id| matches!(ctx.storage_class(ctx.ty(pointer)), StorageClass::Function | StorageClass::Private);
        match ctx.op(inst) {
            Op::CompositeInsert if !ctx.is_plain_type(ctx.ty(inst)) => {}
            _ if path_of(ctx, inst).is_some() => self.members.extend(steps(ctx, inst).iter().map(|step| (step.0, step.1))),
            // Other stages match by position, and tools take a storage buffer's element size from its members.
            Op::TypeStruct if ctx.has_decoration(inst, Decoration::BufferBlock) => self.use_whole(ctx, inst),
            // Such a stride is only for elements that hold descriptors.
            Op::TypeArray | Op::TypeRuntimeArray if ctx.has_decoration(inst, Decoration::ArrayStrideIdEXT) => self.use_whole(ctx, inst),
            // What the table lacks may hold for the struct as a whole, and some members matter unnamed.
            Op::TypeStruct if !ctx.allows(inst, Changes::REMOVE) => self.use_whole(ctx, inst),
            Op::Variable if ctx.class_of(inst) == StorageClass::Workgroup && shares_workgroup_memory(ctx, inst) => self.use_whole(ctx, ctx.ty(inst)),
            Op::Load | Op::Store if is_volatile(ctx, inst) => self.use_whole(ctx, ctx.ty(ctx.pointer(inst))),
            Op::TypePointer => match ctx.storage_class(inst) {
                StorageClass::Function | StorageClass::Private | StorageClass::Workgroup | StorageClass::Uniform
                | StorageClass::PushConstant | StorageClass::ShaderRecordBufferKHR => {}
                _ => self.use_whole(ctx, inst),
            },
            Op::Store if is_local(ctx.arg(inst, 0)) => {}
            Op::Variable | Op::Function if ctx.linkage(inst).is_some() => {
                self.use_whole(ctx, if ctx.op(inst) == Op::Function { ctx.arg(inst, 1) } else { ctx.ty(inst) });
            }
            Op::Load if ctx.op(ctx.ty(ctx.arg(inst, 0))) == Op::TypePointer => {}
            Op::Variable | Op::Function | Op::FunctionParameter | Op::FunctionCall | Op::ReturnValue | Op::Phi
            | Op::Select | Op::CopyObject | Op::Undef | Op::CompositeConstruct | Op::ConstantComposite
            | Op::SpecConstantComposite | Op::ConstantNull | Op::EntryPoint | Op::Name | Op::MemberName => {}
            op if op.is_type() || ctx.is_debug(inst) => {}
            _ => {
                self.use_whole(ctx, ctx.ty(inst));
                ctx.args(inst).for_each(|arg| self.use_whole(ctx, ctx.ty(arg).some().unwrap_or(arg)));
            }
        }
    }
}

/// Which structs may lose members.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Structs {
    All,
    /// Not those within a block: GLSL can give offsets only to a block's own members.
    Expressible,
}

/// Returns whether any member went.
pub(crate) fn remove_dead_members(s: &mut Session, which: Structs) -> bool {
    let ctx = &mut *s.ctx;
    // Without offsets, a kernel's structs are laid out by their members.
    if s.facts.physical
        || !s.facts.structured
        || s.facts.mislabelled_pointers
        || ctx.find(Section::Globals, Op::TypeStruct).next().is_none()
    {
        return false;
    }
    let (insts, mut usage) = (ctx.all_insts(), Usage::default());
    insts.iter().for_each(|&inst| usage.scan(ctx, inst));
    // For each struct that loses members, the new position of each that stays.
    let mut places: FxHashMap<Id, Vec<Option<u32>>> = FxHashMap::default();
    for ty in ctx
        .find(Section::Globals, Op::TypeStruct)
        .filter(|ty| !usage.whole.contains(ty) && !ctx.has_decoration(*ty, Decoration::OffsetIdEXT))
    {
        let mut next = 0..;
        let kept = (0..ctx.arg_count(ty) as u32)
            .map(|member| usage.members.contains(&(ty, member)).then(|| next.next()).flatten());
        let kept: Vec<Option<u32>> = kept.collect();
        let is_within_block = || {
            !ctx.has_decoration(ty, Decoration::Block)
                && ctx.decorations(ty).any(|found| found.kind == Decoration::Offset)
        };
        if kept.contains(&None) && (which == Structs::All || !is_within_block()) {
            places.insert(ty, kept);
        }
    }
    if places.is_empty() {
        return false;
    }
    // The types change last, since paths are read against the old ones.
    for &inst in &insts {
        renumber(ctx, &places, inst);
    }
    for &ty in insts.iter().filter(|ty| places.contains_key(ty)) {
        drop_operands(ctx, ty, &places[&ty]);
        let decorations: Vec<(Option<u32>, Id)> =
            ctx.decorations(ty).map(|decorated| (decorated.member, decorated.source)).collect();
        ctx.share_decorations(Id::NONE, ty);
        for (member, source) in decorations.into_iter().rev() {
            match member.map(|member| places[&ty][member as usize]) {
                Some(None) => {}
                place => ctx.redecorate(ty, place.flatten(), source),
            }
        }
    }
    ctx.settle();
    ctx.sort_globals();
    true
}

fn drop_operands(ctx: &mut Context, inst: Id, places: &[Option<u32>]) {
    let kept: Vec<Id> = ctx.args(inst).zip(places).filter(|(_, place)| place.is_some()).map(|(part, _)| part).collect();
    ctx.rewrite(inst, ctx.op(inst), &kept, &[]);
}

fn renumber(ctx: &mut Context, places: &FxHashMap<Id, Vec<Option<u32>>>, inst: Id) {
    let place_of = |ty: Id, member: u32| places.get(&ty).map(|places| places[member as usize]);
    match ctx.op(inst) {
        Op::CompositeConstruct | Op::ConstantComposite | Op::SpecConstantComposite => {
            places.get(&ctx.ty(inst)).into_iter().for_each(|places| drop_operands(ctx, inst, places));
        }
        Op::MemberName => match place_of(ctx.name_target(inst), ctx.literal(inst, 1)) {
            Some(Some(place)) => ctx.set_literal(inst, 1, place),
            Some(None) => ctx.remove(inst),
            None => {}
        },
        _ => {
            for (ty, member, position) in steps(ctx, inst) {
                let operand = ctx.operands(inst).nth(position);
                match (place_of(ty, member), operand) {
                    (Some(None), _) => return ctx.replace(inst, ctx.arg(inst, 1)),
                    (Some(Some(place)), Some(Operand::Id(index))) => {
                        let constant = ctx.constant(ctx.ty(index), place.into());
                        ctx.set_arg(inst, position, constant);
                    }
                    (Some(Some(place)), _) => ctx.set_literal(inst, position, place),
                    (None, _) => {}
                }
            }
        }
    }
}
