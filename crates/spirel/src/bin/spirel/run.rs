//! `spirel run`.

use crate::arguments::{self, ModuleArgs};
use crate::device::DeviceArgs;
use crate::files;
use anyhow::{Context, Result};
use clap::{Command, CommandFactory, Parser};
use spirel_binary::Module;
use spirel_run::{Device, Interpreter, Job, Outcome, Stage};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

const EXAMPLES: &str = "Examples:
  spirel run shader.spv
  spirel run shader.spv --seed 3 --write-job job.json
  spirel run shader.spv --job job.json --device vulkan --json
  spirel run shader.frag.spv --png picture.png --size 640x480";

/// The width and height of a picture, unless the user or a job gives them.
const PICTURE_SIZE: [u32; 3] = [256, 256, 1];

/// Run a shader or kernel and print its outputs
#[derive(Parser)]
#[command(name = "run", before_help = EXAMPLES)]
struct Args {
    #[command(flatten)]
    module: ModuleArgs,
    /// Take the inputs from this file
    #[arg(long, value_name = "FILE", conflicts_with_all = ["seed", "entry_point", "size", "wild"])]
    job: Option<PathBuf>,
    /// Make up the inputs from this number
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Make up integers of any size, to test bounds checks
    #[arg(long)]
    wild: bool,
    /// Which entry point to run, if there are several
    #[arg(long, value_name = "NAME")]
    entry_point: Option<String>,
    /// The number of workgroups, rays, vertices or primitives, or a picture's width and height
    #[arg(long, value_name = "XxYxZ", value_parser = size)]
    size: Option<[u32; 3]>,
    /// Save the inputs, to edit and pass to --job
    #[arg(long, value_name = "FILE")]
    write_job: Option<PathBuf>,
    #[command(flatten)]
    device: DeviceArgs,
    /// Be the worker process of another spirel
    #[arg(long, hide = true, exclusive = true, require_equals = true)]
    serve_vulkan: Option<Option<usize>>,
    /// List the Vulkan devices, as --device names them
    #[arg(long, exclusive = true)]
    list_devices: bool,
    /// Stop the interpreter after this many scalar instructions
    #[arg(long, value_name = "N", default_value_t = Interpreter::default().step_limit)]
    max_steps: u64,
    /// Print buffers and images in full, not only what the run wrote
    #[arg(long)]
    all: bool,
    /// Print every output in full as JSON
    #[arg(long)]
    json: bool,
    /// Write a fragment shader's first colour output as a picture, instead of printing values
    #[arg(long, value_name = "FILE", conflicts_with_all = ["all", "json"])]
    png: Option<PathBuf>,
}

fn size(text: &str) -> Result<[u32; 3]> {
    let axes: Vec<u32> = text.splitn(3, 'x').map(str::parse).collect::<Result<_, _>>()?;
    Ok(std::array::from_fn(|axis| axes.get(axis).copied().unwrap_or(1)))
}

pub fn command() -> Command {
    Args::command()
}

fn seeded_job(args: &Args, module: &Module) -> Result<Job> {
    let reflection = spirel_run::reflect(module)?;
    let stage = args.png.as_ref().map(|_| Stage::Fragment);
    let entry = reflection.entry_point(args.entry_point.as_deref(), stage);
    let entry = if stage.is_some() { entry.context("--png needs a fragment shader")? } else { entry? };
    let mut job = if args.wild { Job::wild } else { Job::from_seed }(&reflection, entry, args.seed)?;
    job.size = args.size.or(stage.map(|_| PICTURE_SIZE)).unwrap_or(job.size);
    job.check()?;
    Ok(job)
}

fn write_picture(path: &Path, job: &Job, outcome: &Outcome) -> Result<()> {
    let pixels = outcome.picture().context("--png needs a fragment shader with a colour output")?;
    files::write_with(path, |sink| {
        let mut encoder = png::Encoder::new(sink, job.size[0], job.size[1]);
        encoder.set_color(png::ColorType::Rgba);
        let mut writer = encoder.write_header()?;
        writer.write_image_data(&pixels)?;
        Ok(writer.finish()?)
    })
}

pub fn run(args: Vec<OsString>) -> Result<ExitCode> {
    let args: Args = arguments::parse(args)?;
    if let Some(index) = args.serve_vulkan {
        return Ok(spirel_vulkan::serve_device(index).map(|()| ExitCode::SUCCESS)?);
    } else if args.list_devices {
        let lines =
            spirel_vulkan::devices()?.into_iter().enumerate().map(|(index, it)| format!("vulkan:{index}  {it}\n"));
        return files::write(Path::new("-"), lines.collect::<String>().as_bytes()).map(|()| ExitCode::SUCCESS);
    }
    let input = args.module.read()?;
    let module = input.parse()?;
    let job = match &args.job {
        Some(path) => Job::from_json(&files::read(path)?).with_context(|| files::display_name(path))?,
        None => seeded_job(&args, &module).with_context(|| format!("cannot run {}", input.name))?,
    };
    if let Some(path) = &args.write_job {
        files::write(path, job.to_json().as_bytes())?;
        if files::is_standard_output(path) {
            return Ok(ExitCode::SUCCESS);
        }
    }
    let outcome = match args.device.driver()? {
        Some(mut driver) => driver.run(&module, &job),
        None => Interpreter { step_limit: args.max_steps }.run(&module, &job),
    };
    let outcome = outcome.with_context(|| format!("cannot run {}", input.name))?;
    match &args.png {
        Some(path) => write_picture(path, &job, &outcome)?,
        None if args.json => files::write(Path::new("-"), outcome.to_json().as_bytes())?,
        None => files::write(Path::new("-"), outcome.to_text(&job, args.all).as_bytes())?,
    }
    Ok(ExitCode::SUCCESS)
}
