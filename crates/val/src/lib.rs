//! Validates SPIR-V against the core specification and a client API's rules.
//!
//! Validation has three steps. `facts` reads the module once into dense tables, `check` visits each
//! instruction, and `whole` applies the rules that span instructions. A step is skipped when an
//! earlier one found a fault that makes its tables unreliable.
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

mod check;
mod facts;
mod locate;
mod options;
mod report;
mod stages;
mod want;
mod whole;

pub use options::{DescriptorLayout, Limits, Options};
pub use report::{Diagnostic, Finding, Instruction, Report, Severity, Source};

use spirel_binary::Module;

/// Validation stops after this many errors.
pub const ERROR_LIMIT: usize = 50;

/// Checks a module, and reports every independent error up to [`ERROR_LIMIT`].
pub fn validate(module: &Module<'_>, options: &Options) -> Result<(), Report> {
    let mut facts = facts::Facts::new(module, options);
    if facts.gather() {
        check::instructions(&facts);
        if facts.faults.is_sound() {
            whole::module(&facts);
        }
    }
    facts.faults.into_result(module, options)
}
