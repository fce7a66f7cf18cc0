//! SPIR-V validator.
