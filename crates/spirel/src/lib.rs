//! A SPIR-V toolchain.

pub mod verify;

pub use spirel_binary as binary;
pub use spirel_grammar as grammar;
pub use spirel_inspect as inspect;
pub use spirel_ir as ir;
pub use spirel_link as link;
pub use spirel_opt as opt;
pub use spirel_run as run;
pub use spirel_text as text;
pub use spirel_val as val;
pub use spirel_vulkan as vulkan;
