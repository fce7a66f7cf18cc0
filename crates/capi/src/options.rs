//! The four kinds of options, as tables of their setters.

use spirel::val::DescriptorLayout;
use spirel::{OptimizeOptions, ValidateOptions};
use std::ffi::c_uint;

/// Exports the functions that make, destroy and change one kind of options.
macro_rules! handle {
    ($ty:ty, $create:ident, $destroy:ident, |$options:ident| $($setter:ident($($arg:ident: $arg_ty:ty),*) => $body:expr;)*) => {
        #[apply(export)]
        extern "C" fn $create() -> Box<$ty> {
            Box::default()
        }

        #[apply(export)]
        extern "C" fn $destroy(_: Option<Box<$ty>>) {}

        $crate::options::setters! { $ty, |$options| $($setter($($arg: $arg_ty),*) => $body;)* }
    };
}

/// Exports functions that change a handle, and do nothing to a null one.
macro_rules! setters {
    ($ty:ty, |$handle:ident| $($setter:ident($($arg:ident: $arg_ty:ty),*) => $body:expr;)*) => {$(
        #[apply(export)]
        unsafe extern "C" fn $setter($handle: Option<&mut $ty>, $($arg: $arg_ty),*) {
            if let Some($handle) = $handle {
                $body;
            }
        }
    )*};
}
pub(crate) use setters;

fn set_limit(options: &mut ValidateOptions, which: c_uint, value: u32) {
    let limits = &mut options.limits;
    let in_order = [
        &mut limits.struct_members,
        &mut limits.struct_depth,
        &mut limits.local_variables,
        &mut limits.global_variables,
        &mut limits.switch_branches,
        &mut limits.function_args,
        &mut limits.control_flow_nesting_depth,
        &mut limits.access_chain_indexes,
        &mut limits.id_bound,
    ];
    if let Some(limit) = in_order.into_iter().nth(which as usize) {
        *limit = value;
    }
}

fn layout(size: u32, alignment: u32) -> Option<DescriptorLayout> {
    (size != 0 || alignment != 0).then_some(DescriptorLayout { size, alignment })
}

handle! {
    ValidateOptions, spvValidatorOptionsCreate, spvValidatorOptionsDestroy, |o|
    spvValidatorOptionsSetUniversalLimit(which: c_uint, value: u32) => set_limit(o, which, value);
    spvValidatorOptionsSetRelaxStoreStruct(on: bool) => o.relax_struct_store = on;
    spvValidatorOptionsSetRelaxLogicalPointer(on: bool) => o.relax_logical_pointer = on;
    spvValidatorOptionsSetBeforeHlslLegalization(on: bool) => o.before_hlsl_legalization = on;
    spvValidatorOptionsSetRelaxBlockLayout(on: bool) => o.relax_block_layout = on;
    spvValidatorOptionsSetUniformBufferStandardLayout(on: bool) => o.uniform_buffer_standard_layout = on;
    spvValidatorOptionsSetScalarBlockLayout(on: bool) => o.scalar_block_layout = on;
    spvValidatorOptionsSetWorkgroupScalarBlockLayout(on: bool) => o.workgroup_scalar_block_layout = on;
    spvValidatorOptionsSetSkipBlockLayout(on: bool) => o.skip_block_layout = on;
    spvValidatorOptionsSetAllowLocalSizeId(on: bool) => o.allow_local_size_id = on;
    spvValidatorOptionsSetAllowOffsetTextureOperand(on: bool) => o.allow_offset_texture_operand = on;
    spvValidatorOptionsSetAllowVulkan32BitBitwise(on: bool) => o.allow_vulkan_32_bit_bitwise = on;
    spvValidatorOptionsSetFriendlyNames(on: bool) => o.raw_ids = !on;
    spvValidatorOptionsSetBufferDescriptorLayout(size: u32, align: u32) => o.buffer_descriptor_layout = layout(size, align);
    spvValidatorOptionsSetImageDescriptorLayout(size: u32, align: u32) => o.image_descriptor_layout = layout(size, align);
    spvValidatorOptionsSetSamplerDescriptorLayout(size: u32, align: u32) => o.sampler_descriptor_layout = layout(size, align);
    spvValidatorOptionsSetTensorDescriptorLayout(size: u32, align: u32) => o.tensor_descriptor_layout = layout(size, align);
}

/// `spv_optimizer_options_t`: what C sets for a run instead of for an optimizer.
#[derive(Clone, Default)]
pub struct RunOptions {
    pub skip_validation: bool,
    pub validation: ValidateOptions,
    pub passes: OptimizeOptions,
}

handle! {
    RunOptions, spvOptimizerOptionsCreate, spvOptimizerOptionsDestroy, |o|
    spvOptimizerOptionsSetRunValidator(on: bool) => o.skip_validation = !on;
    spvOptimizerOptionsSetValidatorOptions(rules: Option<&ValidateOptions>) => o.validation = rules.cloned().unwrap_or_default();
    spvOptimizerOptionsSetMaxIdBound(bound: u32) => o.passes.max_id_bound = bound;
    spvOptimizerOptionsSetPreserveBindings(on: bool) => o.passes.preserve_bindings = on;
    spvOptimizerOptionsSetPreserveSpecConstants(on: bool) => o.passes.preserve_spec_constants = on;
}

/// `spv_reducer_options_t`. As with the fuzzer's, `libspirv.h` has no function that takes them.
#[derive(Default)]
struct ReducerOptions {
    step_limit: Option<u32>,
    fail_on_validation_error: bool,
    target_function: u32,
}

handle! {
    ReducerOptions, spvReducerOptionsCreate, spvReducerOptionsDestroy, |o|
    spvReducerOptionsSetStepLimit(steps: u32) => o.step_limit = Some(steps);
    spvReducerOptionsSetFailOnValidationError(on: bool) => o.fail_on_validation_error = on;
    spvReducerOptionsSetTargetFunction(id: u32) => o.target_function = id;
}

/// `spv_fuzzer_options_t`.
#[derive(Default)]
struct FuzzerOptions {
    seed: Option<u32>,
    replay_range: i32,
    shrinker_step_limit: Option<u32>,
    validate_replay: bool,
    validate_passes: bool,
    all_passes: bool,
}

handle! {
    FuzzerOptions, spvFuzzerOptionsCreate, spvFuzzerOptionsDestroy, |o|
    spvFuzzerOptionsSetRandomSeed(seed: u32) => o.seed = Some(seed);
    spvFuzzerOptionsSetReplayRange(range: i32) => o.replay_range = range;
    spvFuzzerOptionsSetShrinkerStepLimit(steps: u32) => o.shrinker_step_limit = Some(steps);
    spvFuzzerOptionsEnableReplayValidation() => o.validate_replay = true;
    spvFuzzerOptionsEnableFuzzerPassValidation() => o.validate_passes = true;
    spvFuzzerOptionsEnableAllPasses() => o.all_passes = true;
}
