//! The options that choose where a module runs.

use anyhow::{Context, Result};
use clap::{Args, ValueEnum};
use spirel::hunt::Driver;
use spirel_vulkan::Vulkan;
use std::time::Duration;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Kind {
    Interpreter,
    Vulkan,
}

impl Kind {
    /// How to start the driver's worker, which is this same program.
    pub fn worker(self) -> Result<Option<Driver>> {
        let program = (self == Kind::Vulkan).then(std::env::current_exe).transpose();
        let args = vec!["run".into(), "--serve-vulkan".into()];
        Ok(program.context("cannot find spirel's own file")?.map(|program| Driver { program, args }))
    }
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
    /// The driver, if it was chosen.
    pub fn driver(&self) -> Result<Option<Vulkan>> {
        Ok(self.device.worker()?.map(|worker| worker.device(Duration::from_secs(self.time_limit))))
    }
}
