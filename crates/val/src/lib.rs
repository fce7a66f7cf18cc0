//! Validates SPIR-V against the core specification, a client API's rules, and what a Vulkan device has.
//!
//! [`validate`] has three steps. `facts` reads the module once into dense tables, `check` visits each
//! instruction, and `whole` applies the rules that span instructions. A step is skipped when an
//! earlier one found a fault that makes its tables unreliable. [`Review`] goes on from there: `advice`
//! has the warnings, `device` what a module needs of a device, and `pipeline` the rules between modules.
//!
//! ```
//! use spirel_binary::{MAGIC, Module};
//!
//! let words = [MAGIC, 0x0001_0000, 0, 1, 0];
//! let report = spirel_val::validate(&Module::parse(&words[..])?, &Default::default()).unwrap_err();
//! assert_eq!(report.diagnostics[0].rule, "module-layout");
//! # Ok::<(), spirel_binary::ParseError>(())
//! ```

#[macro_use]
mod fault;

mod advice;
mod capture;
mod check;
mod device;
mod facts;
mod locate;
mod options;
mod pipeline;
mod report;
mod resource;
mod review;
mod stages;
mod want;
mod whole;

#[cfg(test)]
mod tests;

pub use device::{Need, Profile, ProfileError, Requirement};
pub use options::{DescriptorLayout, Limits, Options};
pub use report::{Diagnostic, Finding, Instruction, Report, Severity, Source};
pub use review::{Review, requirements};

use facts::Facts;
use spirel_binary::Module;

/// A report has at most this many errors and warnings.
pub const ERROR_LIMIT: usize = 50;

/// Checks a module, and reports every independent error up to [`ERROR_LIMIT`]. It looks for no warnings.
pub fn validate(module: &Module<'_>, options: &Options) -> Result<(), Report> {
    let mut facts = Facts::new(module, options);
    find_errors(&mut facts);
    if facts.faults.is_empty() {
        Ok(())
    } else {
        Err(fault::report(module, options, facts.faults, facts.warnings, false))
    }
}

/// Returns whether all steps ran, so that the tables can be relied on.
fn find_errors(facts: &mut Facts<'_>) -> bool {
    if !facts.gather() {
        return false;
    }
    check::instructions(facts);
    let is_sound = facts.faults.is_sound();
    if is_sound {
        whole::module(facts);
    }
    is_sound
}
