//! SPIR-V assembler and disassembler.
