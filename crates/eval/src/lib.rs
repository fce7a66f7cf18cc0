//! What SPIR-V operations compute.
