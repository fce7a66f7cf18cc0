//! Non-semantic sets that describe kernels and graphs.

use super::{At, extended};
use crate::fault::Check;
use crate::stages::COMPUTE;
use crate::want::*;
use spirel_grammar::{ClspvReflectionOp as R, ExtSet, GraphDebugOp, Op};

const LATEST_CLSPV: u32 = 7;

fn number(i: &At<'_>, n: usize) -> Check {
    i.takes_op(n, Op::Constant).and_then(|()| i.takes(n, U32))
}

/// Checks that an operand is a given instruction of the same import.
fn sibling(i: &At<'_>, n: usize, number: u32, name: &str) -> Check {
    let is_sibling = i.op_of(i.arg(n)) == Op::ExtInst && i.args_of(i.arg(n)).starts_with(&[i.inst.args()[0], number]);
    ensure!(is_sibling, Reflection, "{} must be the result of {name}, from the same import", i.operand(n));
    Ok(())
}

pub fn clspv(i: &At<'_>, op: u32) -> Check {
    let version = extended::version(i, i.inst.args()[0]).filter(|version| (1..=LATEST_CLSPV).contains(version));
    let Some(version) = version else {
        fail!(Reflection, "the set's name must end with a version from 1 to {LATEST_CLSPV}")
    };
    let first = match op {
        1 if i.args.len() > 2 => 5,
        0..=24 => 1,
        25 => 2,
        26..=33 => 3,
        34..=35 => 4,
        _ => 5,
    };
    ensure!(version >= first, Reflection, "this form of {} needs version {first} of the set, not {version}", i.name());
    i.gives(VOID)?;
    let operands = ExtSet::ClspvReflection.instructions().get(op).map_or(&[][..], |entry| entry.operands());
    // The set names its operands consistently, so the names say what each must be.
    for n in 0..i.args.len() {
        match operands.get(n).or(operands.last()).map_or("", |operand| operand.name()) {
            "Kernel" if R(op) == R::Kernel => kernel(i)?,
            "Kernel" | "Decl" => sibling(i, n, R::Kernel.0, "Kernel")?,
            "ArgInfo" => sibling(i, n, R::ArgumentInfo.0, "ArgumentInfo")?,
            "Name" | "Type Name" | "TypeName" | "Attributes" | "Data" | "FormatString" => i.takes_op(n, Op::String)?,
            "Variable" | "" => {}
            _ => number(i, n)?,
        }
    }
    Ok(())
}

fn kernel(i: &At<'_>) -> Check {
    i.takes_op(1, Op::String)?;
    let name = i.module.def(i.arg(1)).map(|string| string.string(0));
    let mut entries = i.entry_points_of(i.arg(0));
    ensure!(
        entries.clone().all(|entry| entry.stage == COMPUTE),
        Reflection,
        "{} must be a GLCompute entry point only",
        i.operand(0)
    );
    ensure!(
        entries.any(|entry| Some(entry.name) == name),
        Reflection,
        "{} must be an entry point named as {}",
        i.operand(0),
        i.operand(1)
    );
    Ok(())
}

pub fn graph(i: &At<'_>, op: u32) -> Check {
    i.gives(VOID)?;
    i.takes_op(1, Op::String)?;
    match GraphDebugOp(op) {
        GraphDebugOp::DebugGraph => i.takes_op(0, Op::GraphARM),
        GraphDebugOp::DebugOperation => {
            sibling(i, 0, GraphDebugOp::DebugGraph.0, "DebugGraph")?;
            ensure!(i.args.len() > 2, Reflection, "an operation needs at least one instruction");
            let graph = &i.functions[i.function_row(i.arg_of(i.arg(0), 2))];
            for &id in &i.args[2..] {
                ensure!(
                    graph.blocks.contains(&i.def(id).block),
                    Reflection,
                    "%{id} must be in the graph %{}",
                    graph.id
                );
            }
            Ok(())
        }
        _ => {
            let ty = if i.t(0).is_array() || i.t(0).is_struct() { i.part(i.t(0), 0) } else { i.t(0) };
            ensure!(
                ty.op == Op::TypeTensorARM,
                Reflection,
                "{} must be a tensor or a composite of tensors",
                i.operand(0)
            );
            if i.args.len() > 2 { number(i, 2) } else { Ok(()) }
        }
    }
}
