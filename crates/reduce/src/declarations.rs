//! Cuts of what stands outside functions.

use crate::cuts::{Target, plain};
use rustc_hash::{FxHashMap, FxHashSet};
use spirel_grammar::Op;
use spirel_ir::{Context, Id, Location, Section, Table, Users};

fn in_sections(ctx: &Context, sections: &[Section]) -> Vec<Target> {
    plain(sections.iter().flat_map(|&section| ctx.section(section)).copied())
}

/// Names, sources and the non-semantic sets. [`Id::NONE`] stands for the lines.
pub(crate) fn debug_information(ctx: &Context, _: &[Id]) -> Vec<Target> {
    let mut targets = in_sections(ctx, &[Section::Imports]);
    targets.retain(|&(import, _)| ctx.ext_set(import).is_none_or(|set| set.is_non_semantic() || set.is_debug_info()));
    targets.extend(in_sections(ctx, &[Section::Sources, Section::Names, Section::Processes]));
    targets.push((Id::NONE, 0));
    targets
}

pub(crate) fn entry_points(ctx: &Context, _: &[Id]) -> Vec<Target> {
    in_sections(ctx, &[Section::EntryPoints])
}

/// Functions that could take the place of the first entry point's.
pub(crate) fn other_entry_functions(ctx: &Context, functions: &[Id]) -> Vec<Target> {
    let entry = ctx.entry_functions().next().unwrap_or_default();
    plain(functions.iter().copied().filter(|&other| other != entry && ctx.arg(other, 1) == ctx.arg(entry, 1)))
}

pub(crate) fn make_entry_function(ctx: &mut Context, targets: &[Target]) {
    let (entry, other) = (ctx.entry_functions().next().unwrap_or_default(), targets[0].0);
    if entry != other && !ctx.is_removed(other) {
        ctx.replace(entry, other);
    }
}

pub(crate) fn preamble(ctx: &Context, _: &[Id]) -> Vec<Target> {
    in_sections(ctx, &[Section::Capabilities, Section::Extensions, Section::Modes, Section::Groups])
}

/// The imports, globals and functions that the code of the entry points and exports does not lead to.
pub(crate) fn unused(ctx: &Context, _: &[Id]) -> Vec<Target> {
    let modes = ctx.section(Section::Modes).iter().copied();
    let exports = ctx.functions().into_iter().filter(|&function| ctx.is_exported(function));
    let (mut pending, mut is_used) =
        (Vec::from_iter(ctx.entry_functions().chain(modes).chain(exports)), Table::<bool>::default());
    // A function that nothing calls may be what the test wants, and then all that it uses must stay.
    let mut targets = Vec::new();
    for root in [Id::NONE].into_iter().chain(ctx.functions().into_iter().rev()) {
        if root.is_some() && !is_used.get(root) {
            pending.push(root);
        }
        while let Some(id) = pending.pop().map(|id| ctx.resolve(id)) {
            if !is_used.get(id) {
                is_used.set(id, true);
                targets.extend((root.is_some() && ctx.op(id) == Op::Function).then_some((id, 0)));
                pending.extend(
                    ctx.args(id).chain([ctx.ty(id)]).chain(ctx.decoration_args(id)).chain(ctx.function_insts(id)),
                );
            }
        }
    }
    let mut declarations = in_sections(ctx, &[Section::Imports, Section::Globals]);
    declarations
        .retain(|&(id, _)| !is_used.get(id) && (ctx.op(id) != Op::TypeForwardPointer || !is_used.get(ctx.arg(id, 0))));
    [declarations, targets].concat()
}

/// Removes declarations, and all that cannot do without them.
pub(crate) fn remove_with_users(ctx: &mut Context, targets: &[Target]) {
    let (users, mut pending) = (Users::new(ctx), Vec::from_iter(targets.iter().map(|&(id, _)| id)));
    let drops_lines = pending.contains(&Id::NONE);
    while let Some(id) = pending.pop() {
        if id.is_some() && !ctx.is_removed(id) {
            ctx.remove(id);
            pending.extend(users.of(id).iter().filter(|&&user| ctx.op(user) != Op::EntryPoint));
        }
    }
    let entries: FxHashSet<Id> = ctx.entry_functions().collect();
    ctx.retain_section(Section::Modes, |ctx, mode| entries.contains(&ctx.arg(mode, 0)));
    for entry in ctx.find(Section::EntryPoints, Op::EntryPoint).collect::<Vec<_>>() {
        let interface: Vec<Id> =
            ctx.interface(entry).into_iter().filter(|&variable| !ctx.is_removed(variable)).collect();
        ctx.set_interface(entry, &interface);
    }
    let is_broken = |marker: Id| drops_lines || ctx.args(marker).any(|arg| ctx.is_removed(arg));
    let markers = ctx.all_insts().into_iter().flat_map(|id| ctx.location(ctx.loc(id)).ids());
    let broken: FxHashSet<Id> = markers.filter(|&marker| is_broken(marker)).collect();
    ctx.map_locations(|at| {
        Location::from(at.ids().map(|marker| if broken.contains(&marker) { Id::NONE } else { marker }))
    });
}

pub(crate) fn composite_constants(ctx: &Context, _: &[Id]) -> Vec<Target> {
    plain(ctx.find(Section::Globals, Op::ConstantComposite).chain(ctx.find(Section::Globals, Op::SpecConstantOp)))
}

pub(crate) fn zero(ctx: &mut Context, targets: &[Target]) {
    targets.iter().for_each(|&(constant, _)| ctx.rewrite(constant, Op::ConstantNull, &[], &[]));
}

/// Calls `visit` with each struct that an instruction indexes, the member, and the operand that names it.
fn for_each_member_use(ctx: &Context, inst: Id, mut visit: impl FnMut(Id, u32, usize)) {
    let (mut ty, first, is_chain) = match ctx.op(inst) {
        Op::AccessChain | Op::InBoundsAccessChain => (ctx.pointee(ctx.ty(ctx.arg(inst, 0))), 1, true),
        Op::ArrayLength => (ctx.pointee(ctx.ty(ctx.arg(inst, 0))), 1, false),
        Op::CompositeExtract => (ctx.ty(ctx.arg(inst, 0)), 1, false),
        Op::CompositeInsert => (ctx.ty(inst), 2, false),
        _ => return,
    };
    for operand in first..ctx.arg_count(inst) {
        let index = if is_chain {
            ctx.int_value(ctx.arg(inst, operand)).unwrap_or(0) as u32
        } else {
            ctx.literal(inst, operand)
        };
        if ctx.op(ty) == Op::TypeStruct {
            visit(ty, index, operand);
        }
        ty = ctx.element_type(ty, index);
    }
}

/// The members that no instruction indexes. Later ones are cut first, so the numbers of the others hold.
pub(crate) fn unused_members(ctx: &Context, _: &[Id]) -> Vec<Target> {
    let mut used = FxHashSet::default();
    ctx.for_each_inst(|inst| for_each_member_use(ctx, inst, |ty, member, _| _ = used.insert((ty, member as usize))));
    let members = ctx
        .find(Section::Globals, Op::TypeStruct)
        .flat_map(|ty| (0..ctx.arg_count(ty)).map(move |member| (ty, member)));
    members.filter(|member| !used.contains(member)).collect()
}

pub(crate) fn remove_members(ctx: &mut Context, targets: &[Target]) {
    let mut gone: FxHashMap<Id, Vec<usize>> = FxHashMap::default();
    targets.iter().for_each(|&(ty, member)| gone.entry(ty).or_default().push(member));
    let renumbered =
        |ty: Id, member: u32| match gone.get(&ty).map_or(Err(0), |gone| gone.binary_search(&(member as usize))) {
            Ok(_) => None,
            Err(earlier) => Some(member - earlier as u32),
        };
    let (all, mut indices) = (ctx.all_insts(), Vec::new());
    for &inst in &all {
        for_each_member_use(ctx, inst, |ty, member, operand| {
            indices.extend(renumbered(ty, member).filter(|&new| new != member).map(|new| (inst, operand, new)))
        });
    }
    for (inst, operand, member) in indices {
        if matches!(ctx.op(inst), Op::AccessChain | Op::InBoundsAccessChain) {
            let index = ctx.constant(ctx.ty(ctx.arg(inst, operand)), member.into());
            ctx.set_arg(inst, operand, index);
        } else {
            ctx.set_literal(inst, operand, member);
        }
    }
    for inst in all {
        let ty = match ctx.op(inst) {
            Op::TypeStruct => inst,
            Op::CompositeConstruct | Op::ConstantComposite | Op::SpecConstantComposite => ctx.ty(inst),
            Op::MemberName if gone.contains_key(&ctx.name_target(inst)) => {
                match renumbered(ctx.name_target(inst), ctx.literal(inst, 1)) {
                    Some(member) => ctx.set_literal(inst, 1, member),
                    None => ctx.remove(inst),
                }
                continue;
            }
            _ => continue,
        };
        let kept: Vec<Id> =
            ctx.args(inst).zip(0..).filter(|&(_, at)| renumbered(ty, at).is_some()).map(|(part, _)| part).collect();
        ctx.rewrite(inst, ctx.op(inst), &kept, &[]);
        if inst == ty && gone.contains_key(&ty) {
            let notes: Vec<(Option<u32>, Id)> = ctx.decorations(ty).map(|found| (found.member, found.source)).collect();
            ctx.share_decorations(Id::NONE, ty);
            for (member, source) in notes.into_iter().rev() {
                let member = member.map_or(Some(None), |member| renumbered(ty, member).map(Some));
                member.into_iter().for_each(|member| ctx.redecorate(ty, member, source));
            }
        }
    }
}

/// Each decorated instruction, with the arena position of one of its annotations.
pub(crate) fn decorations(ctx: &Context, _: &[Id]) -> Vec<Target> {
    ctx.all_insts()
        .into_iter()
        .flat_map(|id| ctx.decorations(id).map(move |found| (id, found.source.index())))
        .collect()
}

pub(crate) fn undecorate(ctx: &mut Context, targets: &[Target]) {
    for run in targets.chunk_by(|a, b| a.0 == b.0) {
        ctx.retain_decorations(run[0].0, |found| !run.iter().any(|&(_, source)| source == found.source.index()));
    }
}
