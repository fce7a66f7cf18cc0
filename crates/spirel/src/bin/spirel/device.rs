//! The options that choose where `run` and `equiv` run a module.

use anyhow::{Context, Result};
use clap::{Args, ValueEnum};
use spirel_vulkan::Vulkan;
use std::process::Command;
use std::time::Duration;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Kind {
    Interpreter,
    Vulkan,
}

#[derive(Args)]
pub struct DeviceArgs {
    /// Where to run
    #[arg(long, value_enum, default_value_t = Kind::Interpreter)]
    device: Kind,
    /// How long a Vulkan driver may take to compile and run one job
    #[arg(long, value_name = "SECONDS", default_value_t = 60)]
    time_limit: u64,
}

impl DeviceArgs {
    /// The driver, if it was chosen. This same program is its worker.
    pub fn driver(&self) -> Result<Option<Vulkan>> {
        if self.device != Kind::Vulkan {
            return Ok(None);
        }
        let mut worker = Command::new(std::env::current_exe().context("cannot find spirel's own file")?);
        worker.args(["run", "--serve-vulkan"]);
        Ok(Some(Vulkan::new(worker, Duration::from_secs(self.time_limit))))
    }
}
