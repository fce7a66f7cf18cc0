//! `-O`, `-Os` and `--legalize-hlsl`, as stages over the engines.

mod function;
mod performance;
mod size;

pub(crate) use performance::{LEGALIZATION, PERFORMANCE};
pub(crate) use size::SIZE;

use crate::editor::Session;
use crate::error::Outcome;
use crate::passes::functions::inline::{Inlining, Wanted, inline};
use crate::passes::globals::{remove_dead_functions, remove_dead_globals};
use crate::passes::sweep::lone_entries;
use function::{Effort, Goal, optimize_function};
use spirel_ir::Id;

/// A step of a pipeline. It leaves the module's declarations as they were, apart from unused ones.
pub(crate) struct Stage {
    pub name: &'static str,
    work: Work,
}

enum Work {
    Sure(fn(&mut Session)),
    Fallible(fn(&mut Session) -> Outcome),
}

const fn stage(name: &'static str, work: fn(&mut Session)) -> Stage {
    Stage { name, work: Work::Sure(work) }
}

impl Stage {
    pub fn run(&self, s: &mut Session) -> Outcome {
        match self.work {
            Work::Sure(work) => work(s),
            Work::Fallible(work) => work(s)?,
        }
        Ok(())
    }
}

/// Value numbering compares constants by id, so equal ones must be one before anything is cleaned.
fn unify_constants(s: &mut Session) {
    s.ctx.unify_globals(|ctx, id| !ctx.op(id).is_type());
}

/// Inlines what is `wanted`. With a goal, a function is optimized for it before it is copied.
fn inline_for(s: &mut Session, wanted: Wanted, goal: Option<Goal>) {
    s.run("inline", |s| {
        let clean = |e: &mut crate::editor::Editor| {
            goal.into_iter().for_each(|goal| optimize_function(e, goal, Effort::BeforeCopying))
        };
        inline(s, Inlining { wanted, clean: &clean, is_pipeline: true });
        remove_dead_functions(s);
    });
}

fn optimize_functions(s: &mut Session, functions: &[Id], goal: Goal) {
    let lone = lone_entries(s.ctx, &s.facts);
    for &function in functions {
        s.edit(function, |e| optimize_function(e, goal, Effort::Final { is_alone: lone.contains(&function) }));
    }
    if s.ctx.functions().len() > lone.len() {
        s.run("remove-dead-functions", remove_dead_functions);
    }
}

fn optimize_all(s: &mut Session, goal: Goal) {
    optimize_functions(s, &s.definitions(), goal);
}

fn remove_all_dead_globals(s: &mut Session) {
    s.finish_functions();
    remove_dead_globals(s, &|_, _| true);
    s.ctx.pack_ids = true;
}
