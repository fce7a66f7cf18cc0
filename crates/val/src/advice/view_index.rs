//! What a mesh shader may not compute from `ViewIndex`. Dependence follows values and memory, but not branches.

use super::built_ins::reached;
use crate::check::At;
use crate::facts::Facts;
use crate::fault::Check;
use crate::stages::MESH_EXT;
use rustc_hash::{FxHashMap, FxHashSet};
use spirel_grammar::{BuiltIn as B, Capability, Op, StorageClass as S};

/// A value, a function's returned values, or what a variable or a parameter points to.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Node {
    Value(u32),
    Held(u32),
}

pub fn check(facts: &Facts<'_>) {
    if facts.has(Capability::MultiView) && facts.all_stages & MESH_EXT != 0 {
        let dependent = dependent(facts);
        for i in facts.code().filter(|i| i.stages() & MESH_EXT != 0) {
            facts.advise(i.inst.index(), || independent(&i, |id| dependent.contains(&Node::Value(id))));
        }
    }
}

fn dependent(facts: &Facts<'_>) -> FxHashSet<Node> {
    let (mut edges, mut work) = (FxHashMap::<Node, Vec<Node>>::default(), Vec::new());
    let mut link = |from, to| edges.entry(from).or_default().push(to);
    let held = |pointer| Node::Held(facts.root(pointer));
    for i in facts.code() {
        match i.op {
            Op::Load if reached(facts, i.arg(0)).is_some_and(|found| found.0 == B::ViewIndex) => {
                work.push(Node::Value(i.id()))
            }
            Op::Load => link(held(i.arg(0)), Node::Value(i.id())),
            // One part of a composite says nothing about the others.
            Op::Store if facts.is_variable(i.arg(0)) || i.op_of(i.arg(0)) == Op::FunctionParameter => {
                link(Node::Value(i.arg(1)), held(i.arg(0)))
            }
            Op::ReturnValue => link(Node::Value(i.arg(0)), Node::Value(i.function())),
            Op::FunctionCall => {
                for (&argument, parameter) in i.args[1..].iter().zip(facts.parameters(i.arg(0))) {
                    link(Node::Value(argument), Node::Value(parameter));
                    link(held(argument), held(parameter));
                    link(held(parameter), held(argument));
                }
            }
            _ => {}
        }
        let sources = i.inst.id_args().take(if i.op == Op::FunctionCall { 1 } else { usize::MAX });
        sources.filter(|_| i.id() != 0).for_each(|id| link(Node::Value(id), Node::Value(i.id())));
    }
    let mut found = FxHashSet::default();
    while let Some(node) = work.pop() {
        found.insert(node);
        work.extend(edges.remove(&node).unwrap_or_default());
    }
    found
}

fn independent(i: &At<'_>, depends: impl Fn(u32) -> bool) -> Check {
    let indices = B::PrimitivePointIndicesEXT..=B::PrimitiveTriangleIndicesEXT;
    let is_index = |pointer| reached(i.facts, pointer).is_some_and(|found| indices.contains(&found.0));
    let (operands, what, vuid) = match i.op {
        Op::SetMeshOutputsEXT => (i.args, "a mesh's counts", "MeshEXT-07108"),
        Op::Store if is_index(i.arg(0)) => (&i.args[1..2], "a primitive's indices", "MeshEXT-07110"),
        Op::AccessChain | Op::InBoundsAccessChain => match i.result.class {
            S::Output if is_index(i.id()) => (&i.args[1..], "the place of a primitive's indices", "MeshEXT-07109"),
            S::Workgroup | S::Private => (&i.args[1..], "an index into Workgroup or Private storage", "MeshEXT-07111"),
            _ => return Ok(()),
        },
        _ => return Ok(()),
    };
    let culprit = operands.iter().find(|&&id| depends(id));
    ensure!(culprit.is_none(), Mesh[vuid], "{what} cannot depend on ViewIndex, but %{} does", culprit.unwrap_or(&0));
    Ok(())
}
