//! Variable pointers: where they may point. What is known of each pointer flows to those made from it.

use crate::check::At;
use crate::facts::{Facts, Type, has, is};
use crate::fault::Check;
use rustc_hash::FxHashMap;
use spirel_grammar::{Capability, Op, StorageClass};

/// A pointer, a function's returned pointers, or with `HELD` the pointers stored in a variable.
type Node = u64;
const HELD: Node = 1 << 32;
const SEVERAL: u32 = u32::MAX;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Known {
    varies: bool,
    in_matrix: bool,
    /// The variable that it points into, 0 for none, or `SEVERAL`.
    variable: u32,
}

impl Known {
    fn join(self, other: Known) -> Known {
        let variable = match (self.variable, other.variable) {
            (0, only) | (only, 0) => only,
            (one, another) => {
                if one == another {
                    one
                } else {
                    SEVERAL
                }
            }
        };
        Known { varies: self.varies | other.varies, in_matrix: self.in_matrix | other.in_matrix, variable }
    }
}

pub fn check(facts: &Facts<'_>) {
    if !facts.has(Capability::VariablePointersStorageBuffer) || !facts.is_logical() || facts.relaxes_pointers() {
        return;
    }
    let is_pointer = |id: u32| facts.def(id).is & is::LOGICAL_POINTER != 0;
    let held = |pointer: u32| Node::from(facts.root(pointer)) | HELD;
    let (mut edges, mut work, mut function) = (Vec::<(Node, Node)>::new(), Vec::new(), 0);
    for inst in facts.module.insts() {
        let (op, id, args) = (inst.op(), Node::from(inst.id()), inst.args());
        match op {
            Op::Function => function = id,
            Op::ReturnValue if is_pointer(args[0]) => edges.push((args[0].into(), function)),
            Op::Store if is_pointer(args[1]) => edges.push((args[1].into(), held(args[0]))),
            Op::FunctionCall => {
                for (&argument, parameter) in
                    args[1..].iter().zip(facts.parameters(args[0])).filter(|pair| is_pointer(*pair.0))
                {
                    let (outer, inner) = (held(argument), held(parameter));
                    edges.extend([(argument.into(), parameter.into()), (outer, inner), (inner, outer)]);
                }
            }
            _ => {}
        }
        if !is_pointer(inst.id()) {
            continue;
        }
        match op {
            Op::Load => edges.push((held(args[0]), id)),
            Op::FunctionCall => edges.push((args[0].into(), id)),
            Op::Variable | Op::UntypedVariableKHR => {
                edges.extend(inst.id_args().filter(|&id| is_pointer(id)).map(|from| (from.into(), id | HELD)))
            }
            _ => edges.extend(inst.id_args().filter(|&id| is_pointer(id)).map(|from| (from.into(), id))),
        }
        let varies = matches!(op, Op::Select | Op::Phi | Op::FunctionCall | Op::Load | Op::ConstantNull)
            || matches!(op, Op::PtrAccessChain | Op::UntypedPtrAccessChainKHR);
        let variable = if facts.is_variable(inst.id()) { inst.id() } else { 0 };
        work.push((id, Known { varies, in_matrix: enters_matrix(&facts.cursor(inst.index())), variable }));
    }
    edges.sort_unstable();
    let mut known = FxHashMap::<Node, Known>::default();
    while let Some((node, news)) = work.pop() {
        let old = known.entry(node).or_default();
        let new = old.join(news);
        if std::mem::replace(old, new) != new {
            let rest = &edges[edges.partition_point(|edge| edge.0 < node)..];
            work.extend(rest.iter().take_while(|edge| edge.0 == node).map(|edge| (edge.1, new)));
        }
    }
    let about = |id: u32| known.get(&id.into()).copied().unwrap_or_default();
    for inst in facts.module.insts() {
        facts.at(inst.index(), || match inst.op() {
            Op::ArrayLength | Op::UntypedArrayLengthKHR => {
                ensure!(
                    !inst.id_args().any(|id| about(id).varies),
                    Pointer,
                    "{} cannot take a variable pointer",
                    inst.op()
                );
                Ok(())
            }
            Op::Load | Op::Store if about(inst.args()[0]).varies && facts.type_of(inst.args()[0]).element == 0 => {
                pointee(
                    facts,
                    facts.type_of(inst.args().get(1).copied().filter(|_| inst.id() == 0).unwrap_or(inst.id())),
                    true,
                )
            }
            _ if is_pointer(inst.id()) && about(inst.id()).varies => {
                variable_pointer(&facts.cursor(inst.index()), about(inst.id()))
            }
            _ => Ok(()),
        });
    }
}

fn enters_matrix(i: &At<'_>) -> bool {
    let (mut ty, first) = match i.op {
        Op::AccessChain | Op::InBoundsAccessChain => (i.pointee(i.t(0)), 1),
        Op::PtrAccessChain => (i.pointee(i.t(0)), 2),
        Op::UntypedAccessChainKHR | Op::UntypedInBoundsAccessChainKHR => (i.ty(i.arg(0)), 2),
        Op::UntypedPtrAccessChainKHR => (i.ty(i.arg(0)), 3),
        _ => return false,
    };
    let enters = i.args[first..].iter().any(|&index| {
        let part = i.part(ty, i.constant(index).unwrap_or(0) as usize);
        std::mem::replace(&mut ty, part).op == Op::TypeMatrix
    });
    // An untyped pointer's own type does not show that it is at a matrix.
    enters || i.result.element == 0 && ty.op == Op::TypeMatrix
}

fn variable_pointer(i: &At<'_>, known: Known) -> Check {
    let chosen = i.inst.id_args().filter(|&id| matches!(i.op, Op::Select | Op::Phi) && i.is_variable(id));
    chosen.chain([i.id()]).try_for_each(|id| pointee(i, i.data_type(id), id == i.id()))?;
    ensure!(!known.in_matrix, Pointer, "a variable pointer cannot point into a matrix");
    if matches!(i.op, Op::Select | Op::Phi)
        && known.variable == SEVERAL
        && i.result.class == StorageClass::StorageBuffer
    {
        i.needs(Capability::VariablePointers, "choosing between pointers into different variables")?;
    }
    Ok(())
}

fn pointee(facts: &Facts<'_>, ty: &Type<'_>, is_accessed: bool) -> Check {
    ensure!(
        !(ty.is_array() && facts.element(ty).is_any_block()),
        Pointer,
        "a variable pointer cannot point to an array of blocks"
    );
    ensure!(
        !(is_accessed && ty.holds(has::MATRIX)),
        Pointer,
        "a variable pointer cannot point to {ty}, which is or holds a matrix"
    );
    Ok(())
}
