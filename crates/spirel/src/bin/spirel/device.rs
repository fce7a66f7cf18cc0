//! The options that choose where a module runs.

use anyhow::{Context, Result};
use clap::Args;
use spirel::hunt::Driver;
use spirel_vulkan::Vulkan;
use std::time::Duration;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Interpreter,
    /// With the device's index, if the user gives one.
    Vulkan(Option<usize>),
}

impl std::str::FromStr for Kind {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Kind, Self::Err> {
        match (text, text.strip_prefix("vulkan:").map(str::parse)) {
            ("interpreter", _) => Ok(Kind::Interpreter),
            ("vulkan", _) => Ok(Kind::Vulkan(None)),
            (_, Some(Ok(index))) => Ok(Kind::Vulkan(Some(index))),
            _ => Err("expected interpreter, vulkan, or vulkan:N as `spirel run --list-devices` shows"),
        }
    }
}

impl Kind {
    /// How to start the driver's worker, which is this same program.
    pub fn worker(self) -> Result<Option<Driver>> {
        let Kind::Vulkan(index) = self else { return Ok(None) };
        let program = std::env::current_exe().context("cannot find spirel's own file")?;
        let serve = index.map_or("--serve-vulkan".into(), |index| format!("--serve-vulkan={index}"));
        Ok(Some(Driver { program, args: vec!["run".into(), serve.into()] }))
    }
}

#[derive(Args)]
pub struct DeviceArgs {
    /// Where to run: interpreter, vulkan, or vulkan:N
    #[arg(long, default_value = "interpreter")]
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
