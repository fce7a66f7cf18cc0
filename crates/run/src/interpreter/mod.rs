//! The interpreter.
//!
//! An entry point is decoded once into steps over a flat file of registers. No function is
//! recursive, so every value and variable has a fixed place. Each invocation then runs alone until it
//! needs its neighbours, which keeps a racy shader's result independent of how its code is arranged.

mod access;
mod checks;
mod decode;
mod decode_access;
mod decode_compute;
mod decode_pure;
mod dependence;
mod dispatch;
pub(crate) mod floats;
mod group;
mod image;
mod machine;
mod matrix;
pub(crate) mod memory;
mod outside;
mod pure;
mod rays;
pub(crate) mod registers;
mod sampling;
mod stage;
mod tensor;
mod turns;
mod vector;

pub(crate) use decode_access::MemoryOperands;
pub(crate) use dispatch::{Program, Purpose, Settings};
pub(crate) use image::constant_sampler;
pub(crate) use rays::OBJECT_LANES;
pub(crate) use stage::tessellated;
pub(crate) use tensor::TENSOR_LANES;

use crate::outline::Outline;
use crate::{Device, Job, Outcome, Result};
use spirel_binary::Module;

/// Runs modules on the CPU, with the same result on every machine.
#[derive(Clone, Copy, Debug)]
pub struct Interpreter {
    /// The most scalar instructions that one run may execute.
    pub step_limit: u64,
}

impl Default for Interpreter {
    fn default() -> Interpreter {
        Interpreter { step_limit: 2_000_000_000 }
    }
}

impl Device for Interpreter {
    fn run(&mut self, module: &Module, job: &Job) -> Result<Outcome> {
        job.check()?;
        let outline = Outline::new(module);
        let (mut program, settings) =
            (Program::new(&outline, job, Purpose::Results)?, Settings::plain(self.step_limit));
        let mut outcome = program.run(job, settings)?;
        if program.needs_audit()
            && let Ok(audit) = Program::new(&outline, job, Purpose::Audit)?.run(job, settings)
        {
            outcome.hazards.extend(audit.hazards.into_iter().filter(|(hazard, _)| hazard.needs_audit()));
        }
        Ok(outcome)
    }
}
