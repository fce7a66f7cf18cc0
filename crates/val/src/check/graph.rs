//! Graphs of tensor operations.

use super::{At, types};
use crate::facts::Type;
use crate::fault::{Check, WithVuid};
use crate::want::*;
use spirel_grammar::{Op, StorageClass};

pub fn declaration(i: &At<'_>) -> Check {
    ensure!(
        i.args.len() as u64 > 1 + u64::from(i.arg(0)),
        Graph,
        "a graph must have its {} inputs and an output",
        i.arg(0)
    );
    for n in 1..i.args.len() {
        let ty = types::declared(i, n)?;
        ensure!(i.unarrayed(ty).op == Op::TypeTensorARM, Graph, "{ty} must be a tensor or an array of tensors");
    }
    Ok(())
}

/// The types of a graph's inputs and outputs.
fn ports<'a>(graph: &Type<'a>) -> (&'a [u32], &'a [u32]) {
    let all = graph.args.get(1..).filter(|_| graph.op == Op::TypeGraphARM).unwrap_or_default();
    all.split_at(all.len().min(graph.arg(0) as usize))
}

pub fn check(i: &At<'_>) -> Check {
    match i.op {
        Op::GraphARM => i.gives_op(Op::TypeGraphARM),
        Op::GraphConstantARM => i.gives_op(Op::TypeTensorARM),
        Op::GraphEntryPointARM => entry_point(i),
        Op::GraphInputARM => i.gives_type(port(i, 0, ports(i.type_of(i.function())).0, "OpGraphInputARM-09931")?),
        Op::GraphSetOutputARM => {
            i.takes_type(0, port(i, 1, ports(i.type_of(i.function())).1, "OpGraphSetOutputARM-09932")?)
        }
        _ => Ok(()),
    }
}

fn entry_point(i: &At<'_>) -> Check {
    i.takes_op(0, Op::GraphARM)?;
    let ((inputs, outputs), interface) = (ports(i.t(0)), &i.args[2 + i.inst.string(1).len() / 4..]);
    let count = inputs.len() + outputs.len();
    ensure!(
        interface.len() == count,
        Graph,
        "the graph has {count} inputs and outputs, but {} are listed",
        interface.len()
    );
    for (&id, &ty) in interface.iter().zip(inputs.iter().chain(outputs)) {
        let is_right =
            i.is_variable(id) && i.type_of(id).class == StorageClass::UniformConstant && i.data_type(id).id == ty;
        ensure!(is_right, Graph, "%{id} must be a UniformConstant variable that holds %{ty}");
    }
    Ok(())
}

/// The type of the input or output that the indexes from `n` on select.
fn port<'a>(i: &At<'a>, n: usize, ports: &[u32], vuid: &str) -> Check<&'a Type<'a>> {
    i.rest(n, I32)?;
    i.rest(n, if i.vulkan { I32.constant() } else { I32 }).vuid(vuid)?;
    let Some(index) = i.constant(i.arg(n)) else { return Ok(if n == 0 { i.result } else { i.t(0) }) };
    let Some(&ty) = ports.get(index as usize) else {
        fail!(Graph, "index {index} is out of range, as there are {}", ports.len())
    };
    let ty = i.facts.ty(ty);
    if i.args.len() == n + 1 {
        return Ok(ty);
    }
    ensure!(ty.is_array(), Graph, "{ty} is not an array, so it takes no element index");
    let is_within = ty.count == 0 || i.constant(i.arg(n + 1)).is_none_or(|element| element < ty.count.into());
    ensure!(is_within, Graph, "the element index is out of range, as {ty} has {} elements", ty.count);
    Ok(i.facts.element(ty))
}
