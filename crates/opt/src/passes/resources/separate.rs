//! Splits combined image samplers, as variables and as parameters, into an image and a sampler.

use crate::analysis::survey::{code, is_remark, variables};
use crate::editor::Session;
use crate::editor::declarations::{Names, array_like, replace_variables};
use crate::error::Outcome;
use crate::passes::globals::remove_dead_globals;
use rustc_hash::{FxHashMap, FxHashSet};
use spirel_grammar::{Op, StorageClass};
use spirel_ir::{Builder, Context, Id, Raw, Section};

/// For combined types and values, the image and the sampler.
type Halves = FxHashMap<Id, [Id; 2]>;

pub(crate) fn separate_samplers(s: &mut Session, _: &str) -> Outcome {
    let ctx = &mut *s.ctx;
    let old_ids = ctx.id_count();
    let (mut halves, names) = (split_types(ctx), Names::new(ctx));
    if halves.is_empty() {
        return Ok(());
    }
    let split_declaration = |ctx: &mut Context, halves: &mut Halves, id: Id| {
        let pair = copy_twice(ctx, id, *halves.get(&ctx.ty(id))?);
        names.derive(ctx, id, pair[0], b"_image");
        names.derive(ctx, id, pair[1], b"_sampler");
        halves.insert(id, pair);
        Some(pair)
    };
    let mut parts = FxHashMap::default();
    for variable in variables(ctx) {
        if let Some(pair) = split_declaration(ctx, &mut halves, variable) {
            ctx.section_mut(Section::Globals).extend(pair);
            parts.insert(variable, pair.to_vec());
        }
    }
    for function in ctx.functions() {
        let mut params = Vec::new();
        for param in ctx.params(function).to_vec() {
            let pair = split_declaration(ctx, &mut halves, param);
            params.extend(pair.map_or(vec![param], Vec::from));
            if let (Some(pair), Some(&entry)) = (pair, ctx.blocks(function).first())
                && ctx.op(ctx.ty(param)) == Op::TypeSampledImage
            {
                let (ty, start) = (ctx.ty(param), ctx.body_start(entry));
                let joined = ctx.build_at(entry, start, |b| b.add(Op::SampledImage, ty, &pair, &[]));
                ctx.replace(param, joined);
            }
        }
        ctx.set_params(function, params);
    }
    s.try_rebuild(|b, inst| split_inst(b, &mut halves, inst))?;
    replace_variables(s.ctx, &parts);
    s.ctx.settle();
    s.ctx.sort_globals();
    s.finish_functions();

    let used: FxHashSet<Id> = code(s.ctx).flat_map(|inst| s.ctx.args(inst)).collect();
    let is_spare = |inst: &Id| {
        s.ctx.op(*inst) == Op::SampledImage && !used.contains(inst) && s.ctx.arg(*inst, 0).index() >= old_ids
    };
    code(s.ctx).filter(is_spare).collect::<Vec<_>>().into_iter().for_each(|inst| s.ctx.remove(inst));
    s.ctx.settle();
    let types: FxHashSet<Id> = halves.keys().copied().filter(|&id| s.ctx.op(id) != Op::TypeSampledImage).collect();
    remove_dead_globals(s, &|ctx, id| {
        ctx.op(id).is_type() && (types.contains(&id) || id.index() >= old_ids && ctx.op(id) != Op::TypeFunction)
    });
    Ok(())
}

/// Finds the halves of each combined type, and splits the parameters of function types.
fn split_types(ctx: &mut Context) -> Halves {
    let mut halves = Halves::default();
    for ty in ctx.section(Section::Globals).to_vec() {
        let pair = match ctx.op(ty) {
            Op::TypeSampledImage => Some([ctx.arg(ty, 0), ctx.intern(Op::TypeSampler, Id::NONE, [])]),
            Op::TypeArray | Op::TypeRuntimeArray => {
                halves.get(&ctx.arg(ty, 0)).map(|pair| pair.map(|half| array_like(ctx, ty, half)))
            }
            Op::TypePointer if ctx.storage_class(ty) == StorageClass::UniformConstant => {
                let pair = halves.get(&ctx.pointee(ty));
                pair.map(|pair| pair.map(|half| ctx.type_pointer(StorageClass::UniformConstant, half)))
            }
            Op::TypeFunction if ctx.args(ty).skip(1).any(|param| halves.contains_key(&param)) => {
                let params = ctx.args(ty).skip(1).flat_map(|ty| halves.get(&ty).map_or(vec![ty], |pair| pair.to_vec()));
                let split = ctx.type_function(ctx.arg(ty, 0), &params.collect::<Vec<_>>());
                ctx.replace(ty, split);
                None
            }
            _ => None,
        };
        halves.extend(pair.map(|pair| (ty, pair)));
    }
    halves
}

fn copy_twice(ctx: &mut Context, inst: Id, types: [Id; 2]) -> [Id; 2] {
    types.map(|ty| {
        let copy = ctx.clone_inst(inst);
        ctx.set_ty(copy, ty);
        copy
    })
}

fn pair_of(ctx: &Context, halves: &Halves, value: Id) -> Option<[Id; 2]> {
    match ctx.op(value) {
        Op::SampledImage => Some([ctx.arg(value, 0), ctx.arg(value, 1)]),
        op if op.is_type() => None,
        _ => halves.get(&value).copied(),
    }
}

fn passes_on(op: Op) -> bool {
    matches!(op, Op::Store | Op::Select | Op::Phi | Op::ReturnValue | Op::CompositeInsert | Op::CompositeConstruct)
}

fn cannot_split(op: Op) -> String {
    format!("an {op} uses a combined image sampler in a way that cannot be split")
}

fn split_inst(b: &mut Builder, halves: &mut Halves, inst: Id) -> Outcome {
    let is_split = |ctx: &Context, value: Id| !ctx.op(value).is_type() && halves.contains_key(&value);
    let first = b.args(inst).next().unwrap_or_default();
    // What stands for both halves may say that they are not uniform.
    for both in b.args(inst).chain([inst]).collect::<Vec<Id>>() {
        let pair = pair_of(b, halves, if both == inst && b.op(inst) == Op::CopyObject { first } else { both });
        let is_local = |&half: &Id| b.parent(half).is_some() || b.op(half) == Op::FunctionParameter;
        pair.into_iter()
            .flatten()
            .filter(is_local)
            .collect::<Vec<Id>>()
            .into_iter()
            .for_each(|half| b.pass_on_warnings(both, half));
    }
    match (b.op(inst), pair_of(b, halves, first)) {
        (Op::FunctionCall, _) => {
            let mut args = vec![first];
            for arg in b.args(inst).skip(1) {
                match pair_of(b, halves, arg) {
                    Some(pair) => args.extend(pair),
                    None if halves.contains_key(&b.ty(arg)) => {
                        return Err(format!("the sampler of the argument {} is not known", b.describe(arg)));
                    }
                    None => args.push(arg),
                }
            }
            b.rewrite(inst, Op::FunctionCall, &args, &[]);
        }
        (Op::CopyObject, Some(_)) => b.replace(inst, first),
        (Op::Image, Some([image, _])) => b.replace(inst, image),
        (Op::Load | Op::AccessChain | Op::InBoundsAccessChain | Op::CompositeExtract, Some(sources)) => {
            let types = halves[&b.ty(inst)];
            let pair = copy_twice(b, inst, types);
            for (half, source) in pair.into_iter().zip(sources) {
                b.set_arg(half, 0, source);
                b.place(half);
            }
            if b.op(b.ty(inst)) == Op::TypeSampledImage {
                b.rewrite(inst, Op::SampledImage, &pair, &[]);
            } else {
                halves.insert(inst, pair);
                b.remove(inst);
            }
        }
        // The result of an OpSampledImage cannot be passed on.
        (op, _) if passes_on(op) && b.args(inst).any(|arg| b.op(arg) == Op::SampledImage) => {
            return Err(cannot_split(op));
        }
        _ if !b.args(inst).any(|arg| is_split(b, arg)) => {}
        _ if is_remark(b, inst) => b.remove(inst),
        (op, _) => return Err(cannot_split(op)),
    }
    Ok(())
}
