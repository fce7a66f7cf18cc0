//! Turns a module into variants that compute the same, to see whether a compiler treats them alike.
//!
//! A [`Transformation`] is a small record with a precondition and an effect on a [`Variant`], which is
//! a module and the facts known about it. [`fuzz`] proposes records at random and keeps them in a
//! [`Log`]. [`replay`] skips the records that do not apply, so [`shrink`] can try any part of a log.

mod build;
mod donor;
mod error;
mod facts;
mod fuzzer;
mod kinds;
mod log;
mod picker;
mod place;
mod pointers;
mod red;
mod region;
mod replay;
mod uniforms;
mod values;
mod variant;

pub use donor::Donor;
pub use error::Error;
pub use fuzzer::{Options, Strategy, Target, fuzz};
pub use kinds::{Transformation, kind_names};
pub use log::{LOG_FORMAT_VERSION, Log};
pub use red::force_render_red;
pub use replay::{Fuzzed, replay, shrink};
pub use uniforms::UniformFact;
pub use variant::{Original, Variant};
