//! Runs shaders and kernels without a GPU, and tests whether two modules compute the same.
//!
//! [`reflect`] describes a module's interface. A [`Job`] holds inputs for one entry point, and a
//! [`Device`], such as the [`Interpreter`], turns it into an [`Outcome`]. [`compare`] does all of that
//! for two modules and gives a [`Verdict`].

mod allowance;
mod compare;
mod data;
mod declarations;
mod difference;
mod error;
mod event;
mod hazard;
mod image;
mod interpreter;
mod job;
mod job_file;
mod mutate;
mod outcome;
mod outline;
mod place;
mod promises;
mod random;
mod reflect;
mod reflection;
mod report;
mod scene;
mod search;
mod seed;
mod trial;
mod types;
mod varying;
mod verdict;

pub use compare::{CompareOptions, compare, compare_across, compare_on};
pub use data::{Data, Dimension, Field, Layout, Number};
pub use error::{Error, Result};
pub use image::{Image, ImageForm, ImageKind, Sampler};
pub use interpreter::Interpreter;
pub use job::{Bound, Job, Resource, Stage};
pub use job_file::JOB_FORMAT_VERSION;
pub use outcome::{Coverage, Device, Outcome, Output, State};
pub use place::{Place, ResourceKind};
pub use reflect::reflect;
pub use reflection::{Binding, EntryPoint, ImageType, Pointee, Reflection, SpecConstant};
pub use varying::Varying;
pub use verdict::{Agreement, Difference, Verdict};
