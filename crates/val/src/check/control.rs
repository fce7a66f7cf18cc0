//! Functions, calls, phis, and the operands of branches.

use super::{At, Likeness, composite};
use crate::facts::{Type, bits_of};
use crate::fault::Check;
use crate::stages;
use crate::want::*;
use spirel_grammar::{Capability as C, LoopControl as L, Op, StorageClass as S};

pub fn function(i: &At<'_>) -> Check {
    let ty = i.ty(i.arg(1));
    ensure!(ty.op == Op::TypeFunction, Function, "%{} must be a function type", i.arg(1));
    i.gives_type(i.ty(ty.arg(0)))?;
    let (found, count) = (i.parameters(i.id()).count(), ty.args.len() - 1);
    i.warn_if(found < count, || {
        ensure!(found == count, Function, "{ty} has {count} parameters, but the function has {found}");
        Ok(())
    })
}

/// `number` counts from 1.
pub fn parameter(i: &At<'_>, number: usize) -> Check {
    let ty = i.ty(i.arg_of(i.function(), 1));
    if ty.op == Op::TypeFunction && number < ty.args.len() { i.gives_type(i.ty(ty.arg(number))) } else { Ok(()) }
}

pub fn call(i: &At<'_>) -> Check {
    i.takes_op(0, Op::Function)?;
    i.gives_type(i.t(0))?;
    let ty = i.ty(i.arg_of(i.arg(0), 1));
    if ty.op != Op::TypeFunction {
        return Ok(());
    }
    let (count, given) = (ty.args.len() - 1, i.args.len() - 1);
    ensure!(count == given, Function, "%{} takes {count} arguments, but {given} are given", i.arg(0));
    for n in 1..i.args.len() {
        let (argument, parameter) = (i.t(n), i.ty(ty.arg(n)));
        i.takes_value(n)?;
        if argument != parameter && !(i.options.before_hlsl_legalization && point_alike(i, argument, parameter)) {
            i.takes_type(n, parameter)?;
        }
        if i.is_logical_pointer(parameter) {
            pointer_argument(i, i.args[n], parameter.class)?;
        }
    }
    Ok(())
}

fn point_alike(i: &At<'_>, left: &Type<'_>, right: &Type<'_>) -> bool {
    left.is_pointer()
        && right.is_pointer()
        && Likeness::Decorations.holds(i, left, right)
        && composite::match_logically(i, i.pointee(left), i.pointee(right), Likeness::Decorations)
}

fn pointer_argument(i: &At<'_>, id: u32, class: S) -> Check {
    match class {
        S::UniformConstant => return Ok(()),
        S::Function | S::Private | S::Workgroup | S::AtomicCounter | S::TileImageEXT | S::ShaderRecordBufferKHR => {}
        S::StorageBuffer => i.needs(C::VariablePointersStorageBuffer, "passing a StorageBuffer pointer")?,
        _ => fail!(Pointer, "the {class} pointer %{id} cannot be an argument"),
    }
    let is_object = i.is_variable(id) || i.op_of(id) == Op::FunctionParameter || i.may_vary(class);
    ensure!(is_object, Pointer, "the pointer argument %{id} must be a variable or a parameter, not an {}", i.op_of(id));
    Ok(())
}

pub fn ret(i: &At<'_>) -> Check {
    let declared = i.type_of(i.function());
    if i.op == Op::Return {
        ensure!(declared.is(VOID), Function, "the function must return a value of type {declared}");
        return Ok(());
    }
    ensure!(!declared.is(VOID), Function, "the function returns void, so it cannot return a value");
    i.takes_type(0, declared)
}

pub fn phi(i: &At<'_>, last_phi: &mut [u32]) -> Check {
    let is_handle = i.result.is(SAMPLED_IMAGE) || i.has(C::Shader) && i.result.is(IMAGE.or(SAMPLER));
    let takes_handles = i.options.before_hlsl_legalization || i.has(C::BindlessTextureNV);
    ensure!(!(i.result.is(VOID) || is_handle && !takes_handles), Phi, "a phi cannot have type {}", i.result);
    let (predecessors, label) = (i.flow.predecessors(i.block), i.blocks[i.block as usize].label);
    let (count, given) = (predecessors.len(), i.args.len() / 2);
    ensure!(count == given, Phi, "block %{label} has {count} predecessors, but the phi lists {given}");
    for (n, pair) in i.args.chunks_exact(2).enumerate() {
        let (value, parent) = (i.def(pair[0]), i.def(pair[1]));
        i.takes(2 * n, SAME)?;
        let leads_here = parent.op == Op::Label && predecessors.binary_search(&parent.block).is_ok();
        ensure!(leads_here, Phi, "%{} is not a predecessor of %{label}", pair[1]);
        let is_new = std::mem::replace(&mut last_phi[parent.block as usize], i.id()) != i.id();
        ensure!(is_new, Phi, "the predecessor %{} is listed twice", pair[1]);
        let is_available =
            value.block == 0 || i.flow.dominates(value.block, parent.block) || !i.flow.is_reachable(parent.block);
        ensure!(
            is_available,
            Dominance,
            "the definition of %{} does not dominate the predecessor %{}",
            pair[0],
            pair[1]
        );
    }
    Ok(())
}

#[inline]
pub fn branch_conditional(i: &At<'_>) -> Check {
    i.takes(0, BOOL)?;
    ensure!(matches!(i.args.len(), 3 | 5), Branch, "there must be two branch weights or none");
    if i.arg(1) == i.arg(2) {
        ensure!(!i.since(6), Branch, "from SPIR-V 1.6, the two targets must differ");
        ensure!(
            i.stages() & stages::MAXIMAL_RECONVERGENCE == 0,
            Branch,
            "with MaximallyReconvergesKHR, the targets must differ"
        );
    }
    Ok(())
}

pub fn switch(i: &At<'_>) -> Check {
    i.takes(0, INT)?;
    let (cases, limit) = (i.inst.id_args().count() - 2, i.options.limits.switch_branches);
    ensure!(cases <= limit as usize, Limit, "the switch has {cases} cases, above the limit of {limit}");
    i.warn(|| {
        let words = (i.args.len() - 2) / cases.max(1);
        let mut literals: Vec<&[u32]> = i.args[2..].chunks(words.max(1)).map(|case| &case[..case.len() - 1]).collect();
        literals.sort_unstable();
        let repeated = literals.array_windows().find(|[one, other]| one == other).map(|pair| bits_of(pair[0]));
        ensure!(repeated.is_none(), Branch, "two cases have the value {}", repeated.unwrap_or(0));
        Ok(())
    });
    Ok(())
}

pub fn loop_merge(i: &At<'_>) -> Check {
    loop_mask(i, 2)
}

pub fn loop_control(i: &At<'_>) -> Check {
    i.warn(|| {
        let after = i.inst.index() + 1;
        let precedes_branch = after < i.module.inst_count() && i.module.inst(after).op().is_branch();
        ensure!(precedes_branch, Layout, "OpLoopControlINTEL must come just before its block's branch");
        loop_mask(i, 0)
    });
    Ok(())
}

/// The mask is the operand `at`, and its literals follow it.
fn loop_mask(i: &At<'_>, at: usize) -> Check {
    let control = L(i.arg(at));
    let unrolls = control.intersects(L::Unroll | L::PeelCount | L::PartialCount);
    ensure!(
        !(unrolls && control.contains(L::DontUnroll)),
        Branch,
        "DontUnroll excludes Unroll, PeelCount and PartialCount"
    );
    let earlier = (control.0 & (L::DependencyLength | L::MinIterations | L::MaxIterations).0).count_ones() as usize;
    ensure!(
        !control.contains(L::IterationMultiple) || i.arg(at + 1 + earlier) != 0,
        Branch,
        "IterationMultiple cannot be 0"
    );
    Ok(())
}
