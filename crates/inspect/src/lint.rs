//! Warns of derivatives under divergent control flow. A derivative compares the four invocations of a
//! quad, and is undefined if some of them are elsewhere.

mod graph;
mod uniformity;

use graph::{Cause, Node};
use spirel_binary::Module;
use spirel_grammar::{Class, Op};
use spirel_ir::{CallGraph, Context, Id};
use spirel_opt::Optimizer;
use spirel_val::{Finding, Options, Report, Severity};

/// Each warning costs a search for its source line.
const MOST_WARNINGS: usize = 1000;

fn takes_derivative(op: Op) -> bool {
    op.class() == Class::Derivative
        || op == Op::ImageQueryLod
        || (op.class() == Class::Image && op.entry().is_some_and(|entry| entry.name().ends_with("ImplicitLod")))
}

/// The warnings about a module. The error is the validator's, for one that is too broken to analyse.
pub fn lint(module: &Module) -> Result<Report, Report> {
    let lenient = Options {
        before_hlsl_legalization: true,
        relax_logical_pointer: true,
        relax_struct_store: true,
        skip_block_layout: true,
        ..Options::default()
    };
    spirel_val::validate(module, &lenient)?;
    if !module.insts().any(|inst| takes_derivative(inst.op())) {
        return Ok(Report::default());
    }
    let mut ctx = in_ssa_form(module).map_err(|error| Report::error("analysis", error.to_string()))?;
    let calls = CallGraph::new(&ctx);
    let divergent = uniformity::dependences(&mut ctx, &calls).divergent();
    let mut findings = Vec::new();
    for &function in calls.bottom_up() {
        for inst in ctx.function_insts(function).filter(|&inst| takes_derivative(ctx.op(inst))) {
            let own = divergent.get(&Node::Runs(ctx.parent(inst))).map(|cause| (cause, "it"));
            if let Some((cause, subject)) =
                own.or(divergent.get(&Node::Runs(function)).map(|cause| (cause, "its function")))
            {
                findings.push(warning(message(&ctx, inst, subject, cause), module.def_index(ctx.result_id(inst))));
            }
        }
    }
    findings.sort_by_key(|finding| finding.at);
    if let Some(more @ 1..) = findings.len().checked_sub(MOST_WARNINGS) {
        findings.truncate(MOST_WARNINGS);
        findings.push(warning(format!("{more} more derivatives are under divergent control flow"), None));
    }
    Ok(Report::new(module, findings))
}

/// With local variables turned into values, each use depends only on the stores that reach it.
fn in_ssa_form(module: &Module) -> Result<Context, spirel_opt::Error> {
    let mut ctx = Context::load(module)?;
    Optimizer::default().add_flag("--scalar-replacement=0")?.add_flag("--ssa-rewrite")?.run(&mut ctx)?;
    Ok(ctx)
}

fn warning(message: String, at: Option<usize>) -> Finding {
    Finding { severity: Severity::Warning, rule: "divergent-derivative", vuid: None, message, at }
}

fn message(ctx: &Context, derivative: Id, subject: &str, &Cause { source, branch, .. }: &Cause) -> String {
    let last = ctx.terminator(branch);
    let (decider, mut what) = match uniformity::last_call(ctx, branch).filter(|_| ctx.op(last) == Op::Branch) {
        Some(call) => (call, format!("whether %{} discards", ctx.result_id(ctx.arg(call, 0)))),
        None => match ctx.result_id(ctx.arg(last, 0)) {
            0 => (last, "a branch".into()),
            condition => (last, format!("the branch on %{condition}")),
        },
    };
    what.extend(ctx.line_number(ctx.loc(decider)).map(|line| format!(" (line {line})")));
    let origin = match ctx.op(source) {
        Op::Variable | Op::FunctionParameter | Op::Function => format!("%{}", ctx.result_id(source)),
        op => format!("the result of an {op}"),
    };
    format!(
        "{} is undefined unless the whole quad runs {subject}, but that depends on {what}, which varies with {origin}",
        ctx.op(derivative)
    )
}
