//! SPIR-V optimizer.
