//! The mutable SPIR-V module that spirel's passes work on.
