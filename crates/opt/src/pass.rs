//! What a pass is to those who run it.

use crate::Options;
use spirel_ir::Context;

/// A transformation of your own, to run among the built-in ones.
pub trait Pass: Send + Sync {
    /// How messages and reports name the pass.
    fn name(&self) -> &str;

    /// Changes a valid module into a valid module, or gives the reason why it cannot.
    fn run(&self, ctx: &mut Context, options: &Options) -> Result<(), String>;

    /// What sets the pass apart from one that only optimizes.
    fn properties(&self) -> Properties {
        Properties::PLAIN.by_user()
    }
}

/// What sets a pass apart from one that only optimizes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Properties {
    /// It is meant to change results, or where resources are.
    pub changes_meaning: bool,
    /// Its result may rightly need other rules of block layout than its input.
    pub changes_layout: bool,
    /// Whether its result is valid depends on the user's values or code, so a fault need not be spirel's.
    pub is_users: bool,
    /// Its input need only be valid before HLSL legalization.
    pub legalizes: bool,
    /// It changes nothing, and holds wherever it stands among the flags.
    pub is_setting: bool,
    /// Repeats of its flag in a row are one pass, whose argument is theirs parted by NUL characters.
    pub accumulates: bool,
    /// It changes nothing, and the module's live inputs are reported after it.
    pub reports_live_inputs: bool,
}

impl Properties {
    /// None of them.
    pub const PLAIN: Properties = Properties {
        changes_meaning: false,
        changes_layout: false,
        is_users: false,
        legalizes: false,
        is_setting: false,
        accumulates: false,
        reports_live_inputs: false,
    };
    /// Only [`Properties::changes_meaning`].
    pub const CHANGES_MEANING: Properties = Properties { changes_meaning: true, ..Properties::PLAIN };

    /// The same, with [`Properties::is_users`].
    pub const fn by_user(self) -> Properties {
        Properties { is_users: true, ..self }
    }
}
