//! The calls that the Python and the npm package share, behind one function: a request in JSON and some
//! modules go in, and bytes come out. Those are a module, a listing, JSON or pixels, as the request says.

mod failure;
mod flags;
mod request;

pub use failure::Failure;

use request::{Request, RunOptions};
use serde_json::json;
use spirel::binary::Module;
use spirel::run::{CompareOptions, Device, Interpreter, Job, Outcome, Stage, Verdict};
use spirel::val::{Requirement, requirements};
use spirel::{AssembleOptions, DisassembleOptions, Error, LinkOptions, Optimizer, Spirv};
use std::panic;

/// What a call gives.
pub enum Reply {
    /// A module.
    Words(Vec<u32>),
    /// Anything else.
    Bytes(Vec<u8>),
}

impl Reply {
    /// It as bytes.
    pub fn bytes(&self) -> &[u8] {
        match self {
            Reply::Words(words) => spirel::to_bytes(words),
            Reply::Bytes(bytes) => bytes,
        }
    }
}

/// What `spirel reflect --json` prints.
#[derive(serde::Serialize)]
struct Description {
    #[serde(flatten)]
    reflection: spirel::Reflection,
    requirements: Vec<Requirement>,
}

/// Answers a request. Its inputs are modules, or the text to assemble.
pub fn call(request: &[u8], inputs: &[&[u8]]) -> Result<Reply, Failure> {
    let request = serde_json::from_slice(request).map_err(Failure::usage)?;
    panic::catch_unwind(|| answer(request, inputs)).unwrap_or_else(|payload| Err(Error::from_panic(&*payload).into()))
}

fn answer(request: Request, inputs: &[&[u8]]) -> Result<Reply, Failure> {
    let input = |index: usize| inputs.get(index).copied().ok_or_else(|| Failure::usage("an input is missing"));
    let module = |index| Ok::<_, Failure>(input(index)?.to_module().map_err(Error::from)?);
    Ok(match request {
        Request::Optimize { target_env, flags, constants } => {
            let mut optimizer = Optimizer::default();
            if let Some(constants) = constants {
                optimizer.add_pass(request::specialization(constants)?);
            }
            flags::configure(&mut optimizer, target_env.0, flags)?;
            Reply::Words(optimizer.run(input(0)?)?)
        }
        Request::Validate { target_env, flags } => {
            spirel::validate_with(input(0)?, &flags::rules(target_env.0, flags)?)?;
            Reply::Bytes(Vec::new())
        }
        Request::Assemble { target_env, preserve_numeric_ids } => {
            let options = AssembleOptions { target_env: target_env.0, preserve_numeric_ids };
            Reply::Words(spirel::assemble_with(input(0)?, &options)?)
        }
        Request::Disassemble { header, indent, friendly_names, nested_indent, reorder_blocks, offsets, comments } => {
            let options = DisassembleOptions {
                header,
                indent,
                friendly_names,
                nested_indent,
                reorder_blocks,
                offsets,
                comments,
                color: false,
            };
            Reply::Bytes(spirel::text::disassemble(&*module(0)?, &options))
        }
        Request::Link { create_library, allow_partial_linkage, allow_pointer_mismatch, use_highest_version } => {
            let options = LinkOptions {
                create_library,
                allow_partial_linkage,
                allow_pointer_mismatch,
                use_highest_version,
                ..LinkOptions::default()
            };
            Reply::Words(spirel::link(inputs.iter().copied(), &options)?)
        }
        Request::Reflect {} => {
            let module = module(0)?;
            let description =
                Description { reflection: spirel::reflect(&*module)?, requirements: requirements(&module) };
            Reply::Bytes(serde_json::to_vec(&description).expect("a description is plain data"))
        }
        Request::Run(options) => Reply::Bytes(run(&*module(0)?, options, None).map_err(Error::from)?.to_json().into()),
        Request::Draw(options) => {
            let outcome = run(&*module(0)?, options, Some(Stage::Fragment)).map_err(Error::from)?;
            Reply::Bytes(outcome.picture().ok_or_else(|| Failure::usage("the shader has no colour output"))?)
        }
        Request::Equiv { seed, jobs, step_budget, exact, specialize } => {
            let usual = CompareOptions::default();
            let (jobs, step_budget) = (jobs.unwrap_or(usual.jobs), step_budget.unwrap_or(usual.step_budget));
            let options = CompareOptions { seed, jobs, step_budget, exact, specialize };
            let verdict = spirel::run::compare(&*module(0)?, &*module(1)?, &options);
            let (word, job) = match &verdict {
                Verdict::Same(_) => ("same", None),
                Verdict::Different(difference) => ("different", Some(difference.job.to_json())),
                Verdict::Unknown(_) => ("unknown", None),
            };
            Reply::Bytes(json!({ "verdict": word, "message": verdict.to_string(), "job": job }).to_string().into())
        }
    })
}

fn run(module: &Module, options: RunOptions, stage: Option<Stage>) -> Result<Outcome, spirel::run::Error> {
    let mut job = match options.job {
        Some(json) => Job::from_json(json.as_bytes())?,
        None => {
            let reflection = spirel::run::reflect(module)?;
            Job::from_seed(&reflection, reflection.entry_point(options.entry_point.as_deref(), stage)?, options.seed)?
        }
    };
    job.size = options.size.unwrap_or(job.size);
    job.check()?;
    Interpreter { step_limit: options.max_steps.unwrap_or(Interpreter::default().step_limit) }.run(module, &job)
}
