//! Clamps every index to the bounds of what it indexes. Indices count as signed.

use crate::analysis::survey::path;
use crate::editor::Session;
use crate::error::Outcome;
use spirel_grammar::{AddressingModel, ExtSet, GlslOp, Op};
use spirel_ir::{Builder, Id, Section};

pub(crate) fn clamp_indices(s: &mut Session, _: &str) -> Outcome {
    let ctx = &*s.ctx;
    let model = ctx.find(Section::MemoryModel, Op::MemoryModel).next().unwrap_or_default();
    let addressing = AddressingModel(ctx.literal(model, 0));
    if !s.facts.structured {
        return Err("the module is not a shader".into());
    } else if addressing != AddressingModel::Logical {
        return Err(format!("pointers have no known bounds under the addressing model {addressing}"));
    }
    s.try_rebuild(|b, inst| match b.op(inst) {
        Op::AccessChain | Op::InBoundsAccessChain => {
            let mut ty = b.pointee_of(b.arg(inst, 0));
            for position in 1..b.arg_count(inst) {
                clamp_operand(b, inst, position, ty)?;
                ty = b.indexed_type(ty, [b.arg(inst, position)]);
            }
            Ok(())
        }
        Op::VectorExtractDynamic | Op::VectorInsertDynamic => {
            let (position, ty) = (b.arg_count(inst) - 1, b.ty(b.arg(inst, 0)));
            clamp_operand(b, inst, position, ty)
        }
        op @ (Op::PtrAccessChain | Op::InBoundsPtrAccessChain | Op::RawAccessChainNV) => {
            Err(format!("the bounds of {}, an {op}, are not known", b.describe(inst)))
        }
        _ if b.args(inst).any(|arg| b.op(b.ty(arg)) == Op::TypeUntypedPointerKHR) => {
            Err(format!("{} uses an untyped pointer, which has no known bounds", b.describe(inst)))
        }
        _ => Ok(()),
    })
}

fn clamp_operand(b: &mut Builder, inst: Id, position: usize, ty: Id) -> Outcome {
    let index = b.arg(inst, position);
    let clamped = match (b.op(ty), b.element_count(ty)) {
        (Op::TypeStruct, _) => index,
        (Op::TypeArray | Op::TypeVectorIdEXT, _) => match (b.arg(ty, 1), b.int_value(b.arg(ty, 1))) {
            (_, Some(count)) => below_constant(b, index, count),
            (_, None) if b.int_value(index) == Some(0) => index,
            (length, None) => below_value(b, index, length),
        },
        (_, Some(count)) => below_constant(b, index, count.into()),
        (Op::TypeRuntimeArray, _) => {
            let length = runtime_length(b, inst, position)?;
            below_value(b, index, length)
        }
        (Op::TypeCooperativeMatrixKHR, _) => {
            let uint = b.type_int(32, false);
            let length = b.add(Op::CooperativeMatrixLengthKHR, uint, &[ty], &[]);
            below_value(b, index, length)
        }
        (op, _) => return Err(format!("{} indexes an {op}, whose length is not known", b.describe(inst))),
    };
    b.pass_on_warnings(index, clamped);
    b.set_arg(inst, position, clamped);
    Ok(())
}

fn width_of(b: &Builder, value: Id) -> u32 {
    b.literal(b.ty(value), 0).clamp(8, 64)
}

fn largest_signed(width: u32) -> u64 {
    u64::MAX >> (65 - width)
}

fn below_constant(b: &mut Builder, index: Id, count: u64) -> Id {
    let (ty, largest) = (b.ty(index), largest_signed(width_of(b, index)));
    let last = count.saturating_sub(1).min(largest);
    match b.int_value(index) {
        Some(value) if value <= last => index,
        Some(value) => b.constant(ty, if value > largest { 0 } else { last }),
        None => {
            let bounds = [0, last].map(|bound| b.constant(ty, bound));
            b.ext(ExtSet::Glsl, GlslOp::SClamp.0, ty, &[index, bounds[0], bounds[1]])
        }
    }
}

fn below_value(b: &mut Builder, index: Id, length: Id) -> Id {
    let width = width_of(b, index).max(width_of(b, length));
    let ty = b.type_int(width, false);
    let [index, length] = [(index, Op::SConvert), (length, Op::UConvert)]
        .map(|(value, widen)| if width_of(b, value) == width { value } else { b.add(widen, ty, &[value], &[]) });
    let [zero, one, most] = [0, 1, largest_signed(width)].map(|bits| b.constant(ty, bits));
    // An empty array has no index in bounds. It gets 0, so that the clamp itself is defined.
    let length = b.ext(ExtSet::Glsl, GlslOp::UClamp.0, ty, &[length, one, most]);
    let last = b.add(Op::ISub, ty, &[length, one], &[]);
    b.ext(ExtSet::Glsl, GlslOp::SClamp.0, ty, &[index, zero, last])
}

/// The length of the runtime array that operand `position` of an access chain indexes.
fn runtime_length(b: &mut Builder, chain: Id, position: usize) -> Result<Id, String> {
    let (root, mut indices) = path(b, b.arg(chain, 0));
    indices.extend(b.args(chain).take(position).skip(1));
    let is_fixed = matches!(b.op(root), Op::Variable | Op::FunctionParameter);
    let member = indices.pop().and_then(|member| b.int_value(member)).filter(|_| is_fixed);
    let member = member
        .ok_or_else(|| format!("the shader cannot ask for the length of the runtime array in {}", b.describe(root)))?;
    let block = if indices.is_empty() { root } else { b.access(root, &indices) };
    if block != root {
        b.pass_on_warnings(chain, block);
    }
    let uint = b.type_int(32, false);
    Ok(b.add(Op::ArrayLength, uint, &[block], &[member as u32]))
}
