//! `spirel opt --verify`.

use crate::files::Rendered;
use anyhow::{Result, bail};
use clap::Args;
use spirel::Optimizer;
use spirel::verify::Verification;
use spirel_binary::Module;
use spirel_run::{CompareOptions, Verdict};
use std::io::Write;

#[derive(Args, Default)]
pub struct VerifyArgs {
    /// Validate the result and run it beside the input; on a fault, name the pass and write nothing
    #[arg(long)]
    verify: bool,
    /// With --verify, draw no new set of inputs after this many scalar instructions
    #[arg(long, value_name = "N", default_value_t = CompareOptions::default().step_budget)]
    verify_budget: u64,
}

impl VerifyArgs {
    /// Fails if `output`, which `optimizer` made of the input called `name`, was to be verified and is wrong.
    pub fn check(
        &self,
        name: &str,
        optimizer: &Optimizer,
        input: &Module,
        output: &[u32],
        log: &mut dyn Write,
    ) -> Result<()> {
        if !self.verify {
            return Ok(());
        }
        let options = CompareOptions { step_budget: self.verify_budget, ..CompareOptions::default() };
        match optimizer.verify(input, output, &options)? {
            Verification::Passed { verdict, uncompared } => {
                let level = if matches!(verdict, Verdict::Same(_)) { "note" } else { "warning" };
                let mut message = format!("{level}: {name}: --verify: {verdict}");
                if !uncompared.is_empty() {
                    message +=
                        &format!("; only validated, as they are meant to change results: {}", uncompared.join(", "));
                }
                _ = writeln!(log, "{message}");
                Ok(())
            }
            Verification::Invalid(pass, report) => {
                let findings = report.in_file(format!("{name} after {pass}")).render(true);
                bail!(Rendered(format!(
                    "error: {name}: {pass} is the first pass at fault: its output is not valid\n{findings}"
                )))
            }
            Verification::Different(pass, difference) => {
                bail!("{name}: {pass} is the first pass at fault: taking its output as the second module, {difference}")
            }
        }
    }
}
