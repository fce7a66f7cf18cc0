//! A SPIR-V toolchain: optimizer, validator, assembler, linker and reflection.
//!
//! ```
//! use spirel::{Optimizer, TargetEnv};
//!
//! let env: TargetEnv = "vulkan1.3".parse()?;
//! let words = spirel::assemble(
//!     r#"OpCapability Shader
//!        OpMemoryModel Logical GLSL450
//!        OpEntryPoint GLCompute %main "main"
//!        OpExecutionMode %main LocalSize 64 1 1
//!        %void = OpTypeVoid
//!        %unused = OpTypeFloat 32
//!        %signature = OpTypeFunction %void
//!        %main = OpFunction %void None %signature
//!        %entry = OpLabel
//!        OpReturn
//!        OpFunctionEnd"#,
//!     env,
//! )?;
//! spirel::validate(&words, env)?;
//! let fast = spirel::optimize(&words, env)?;
//! let small = Optimizer::new(env).size().flag("--strip-debug")?.run(&words)?;
//! assert!(!spirel::disassemble(&small)?.contains("OpTypeFloat"));
//! assert_eq!(spirel::reflect(&fast)?.entry_points[0].name, "main");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! A module goes in as words or as a file's bytes ([`Spirv`]), and comes out as words. Nothing here has
//! global state, so any function and any [`Optimizer`] can serve many threads at once. To write a pass
//! of your own, implement [`Pass`] on the [`ir`].
//!
//! The default feature, `cli`, builds the command. Leave it out with `default-features = false`.
//! `vulkan` adds running on a real driver, `fuzz` the fuzzer and the reducer, and `hunt` campaigns.

mod error;
#[cfg(feature = "flags")]
#[doc(hidden)]
pub mod flags;
#[cfg(feature = "hunt")]
pub mod hunt;
mod optimizer;
#[cfg(feature = "hunt")]
#[doc(hidden)]
pub mod process;
mod spirv;
pub mod verify;

pub use error::{Error, Result};
pub use optimizer::{Event, Optimizer, Prepared};
pub use spirel_binary::to_bytes;
pub use spirel_grammar::TargetEnv;
pub use spirel_link::LinkOptions;
pub use spirel_opt::{FloatMode, Options as OptimizeOptions, Pass, SpecValue, Specialization};
pub use spirel_run::Reflection;
pub use spirel_text::{AssembleOptions, DisassembleOptions};
pub use spirel_val::{Options as ValidateOptions, Report};
pub use spirv::Spirv;

/// A parsed binary, to read instruction by instruction.
pub mod binary {
    pub use spirel_binary::{
        Header, Inst, Module, NumberType, Operand, ParseError, ParseErrorKind, ParseOptions, to_bytes, words_from_bytes,
    };
}

/// The metamorphic fuzzer, which makes variants of a module that compute the same.
#[cfg(feature = "fuzz")]
pub mod fuzz {
    pub use spirel_fuzz::{
        Donor, Error, Fuzzed, Log, Options, Original, Strategy, Target, Transformation, UniformFact, force_render_red,
        fuzz, replay, shrink,
    };
}

/// SPIR-V's opcodes, enumerations and environments.
pub mod grammar {
    pub use spirel_grammar::{
        Api, BuiltIn, Capability, Decoration, ExecutionMode, ExecutionModel, ExtSet, Extension, FunctionControl,
        ImageFormat, LinkageType, MemoryAccess, Op, OperandKind, StorageClass, TargetEnv, Version,
    };
}

/// What `diff`, `cfg`, `lint`, `objdump` and `stats` print.
pub mod inspect {
    pub use spirel_inspect::{
        Diff, DiffOptions, EntryPoint, GraphOptions, IdMatch, MatchOptions, Row, Size, Source, Stats,
        compiler_commands, control_flow_graph, diff, entry_points, file_names, lint, sources,
    };
}

/// The form of a module that a [`Pass`] edits.
pub mod ir {
    pub use spirel_ir::{Builder, Context, EmitError, Id, LoadError, Operand, Section};
}

/// The linker, for modules with names of their own.
pub mod link {
    pub use spirel_link::{Condition, CsvError, LinkError, LinkOptions, Linker, Problem, Variants};
}

/// The optimizer's table of flags, and its limits.
pub mod opt {
    pub use crate::Optimizer;
    pub use spirel_opt::{
        Argument, Error, Flag, FloatMode, GROWTH_LIMIT, LARGEST_COPIED, LARGEST_UNROLLED, LiveInputs, Options, Pass,
        Properties, SpecValue, Specialization, flags,
    };
}

/// The reducer, which shrinks a module while a test still holds.
#[cfg(feature = "fuzz")]
pub mod reduce {
    pub use spirel_reduce::{Error, Options, Reduced, reduce};
}

/// Reflection, the interpreter, and the comparison of two modules.
pub mod run {
    pub use spirel_run::{
        Agreement, Binding, Bound, CompareOptions, Coverage, Data, Device, Difference, Dimension, EntryPoint, Error,
        Field, Image, ImageForm, ImageKind, ImageType, Interpreter, Job, Layout, Number, Outcome, Output, Place,
        Pointee, Reflection, Resource, ResourceKind, Sampler, SpecConstant, Stage, State, Varying, Verdict, compare,
        compare_across, compare_on, reflect,
    };
}

/// The assembler and the disassembler, on bytes.
pub mod text {
    pub use spirel_text::{
        AssembleError, AssembleOptions, DisassembleOptions, FriendlyNames, IdNames, RawIds, assemble, disassemble,
        disassemble_to, render_inst,
    };
}

/// The validator's options and reports, device profiles, and pipelines.
pub mod val {
    pub use spirel_val::{
        DescriptorLayout, Diagnostic, Instruction, Limits, Need, Options, Profile, ProfileError, Report, Requirement,
        Review, Severity, Source, requirements, validate,
    };
}

/// Running modules on a Vulkan driver.
#[cfg(feature = "vulkan")]
pub mod vulkan {
    pub use spirel_vulkan::{Vulkan, devices, serve, serve_device};
}

/// Assembles text into a module of the newest version that `env` takes. Only the syntax is checked.
pub fn assemble(text: impl AsRef<[u8]>, env: TargetEnv) -> Result<Vec<u32>> {
    assemble_with(text, &AssembleOptions { target_env: Some(env), ..AssembleOptions::default() })
}

/// [`assemble`] with options.
pub fn assemble_with(text: impl AsRef<[u8]>, options: &AssembleOptions) -> Result<Vec<u32>> {
    Ok(text::assemble(text.as_ref(), options)?)
}

/// The module's listing, with friendly names. Bytes in its strings that are not UTF-8 are replaced;
/// [`text::disassemble`] keeps them.
pub fn disassemble(module: &(impl Spirv + ?Sized)) -> Result<String> {
    disassemble_with(module, &DisassembleOptions::default())
}

/// [`disassemble`] with options.
pub fn disassemble_with(module: &(impl Spirv + ?Sized), options: &DisassembleOptions) -> Result<String> {
    let listing = text::disassemble(&*module.to_module()?, options);
    Ok(String::from_utf8(listing).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into()))
}

/// Checks a module against the specification and the rules of `env`.
pub fn validate(module: &(impl Spirv + ?Sized), env: TargetEnv) -> Result<()> {
    validate_with(module, &ValidateOptions { target_env: env, ..ValidateOptions::default() })
}

/// [`validate`] with options.
pub fn validate_with(module: &(impl Spirv + ?Sized), options: &ValidateOptions) -> Result<()> {
    Ok(val::validate(&*module.to_module()?, options)?)
}

/// Validates a module and optimizes it for speed, as `-O` does. [`Optimizer`] has the other choices.
pub fn optimize(module: &(impl Spirv + ?Sized), env: TargetEnv) -> Result<Vec<u32>> {
    Optimizer::new(env).performance().run(module)
}

/// Validates a module, freezes the given specialization constants, and optimizes the result for speed.
/// For many variants of one module, see [`Optimizer::prepare`].
pub fn specialize(module: &(impl Spirv + ?Sized), env: TargetEnv, values: &Specialization) -> Result<Vec<u32>> {
    Optimizer::new(env).pass(values.clone()).performance().run(module)
}

/// Links modules into one. Messages call them `input 1`, `input 2` and so on; [`link::Linker`] takes names.
pub fn link<'m, M: Spirv + ?Sized + 'm>(
    modules: impl IntoIterator<Item = &'m M>,
    options: &LinkOptions,
) -> Result<Vec<u32>> {
    let mut linker = link::Linker::default();
    for (module, number) in modules.into_iter().zip(1..) {
        linker.add(&format!("input {number}"), &ir::Context::load(&*module.to_module()?)?);
    }
    Ok(linker.link(options)?.emit()?)
}

/// Describes a module's entry points, bindings, layouts, inputs, outputs and specialization constants.
pub fn reflect(module: &(impl Spirv + ?Sized)) -> Result<Reflection> {
    Ok(run::reflect(&*module.to_module()?)?)
}
