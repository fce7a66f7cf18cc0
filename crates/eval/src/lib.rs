//! What SPIR-V's pure operations compute. The constant folder, specialization and the interpreter
//! all ask here, so they cannot disagree.
//!
//! [`evaluate`] answers one question. A [`Kernel`] checks the operand shapes once and then runs
//! many times. Results are the same on every machine, and every computed NaN is the positive quiet one.

mod core_ops;
mod encoding;
mod glsl;
mod kernel;
mod lane;
mod linear;
mod opencl;
mod packing;
mod rounding;
mod value;

pub use encoding::Encoding;
pub use kernel::{Kernel, LaneKernel, Operation, evaluate, evaluate_member, is_exact};
pub use rounding::Fitting;
pub use value::{Scalar, Shape, Value};
