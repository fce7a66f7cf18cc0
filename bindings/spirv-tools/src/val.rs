//! The validator.

use crate::error::first_of;
use crate::{Error, TargetEnv};

#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub enum ValidatorLimits {
    StructMembers,
    StructDepth,
    LocalVariables,
    GlobalVariables,
    SwitchBranches,
    FunctionArgs,
    ControlFlowNestingDepth,
    AccessChainIndexes,
    IdBound,
}

#[derive(Clone, Default)]
pub struct ValidatorOptions {
    pub relax_struct_store: bool,
    pub relax_logical_pointer: bool,
    pub before_legalization: bool,
    /// Vulkan 1.1 and later relax the layout whatever this says.
    pub relax_block_layout: Option<bool>,
    pub uniform_buffer_standard_layout: bool,
    pub scalar_block_layout: bool,
    pub skip_block_layout: bool,
    pub max_limits: Vec<(ValidatorLimits, u32)>,
}

impl ValidatorOptions {
    pub(crate) fn to_spirel(&self, target_env: spirel::TargetEnv) -> spirel::ValidateOptions {
        let mut limits = spirel::val::Limits::default();
        for &(which, value) in &self.max_limits {
            *match which {
                ValidatorLimits::StructMembers => &mut limits.struct_members,
                ValidatorLimits::StructDepth => &mut limits.struct_depth,
                ValidatorLimits::LocalVariables => &mut limits.local_variables,
                ValidatorLimits::GlobalVariables => &mut limits.global_variables,
                ValidatorLimits::SwitchBranches => &mut limits.switch_branches,
                ValidatorLimits::FunctionArgs => &mut limits.function_args,
                ValidatorLimits::ControlFlowNestingDepth => &mut limits.control_flow_nesting_depth,
                ValidatorLimits::AccessChainIndexes => &mut limits.access_chain_indexes,
                ValidatorLimits::IdBound => &mut limits.id_bound,
            } = value;
        }
        spirel::ValidateOptions {
            target_env,
            limits,
            relax_struct_store: self.relax_struct_store,
            relax_logical_pointer: self.relax_logical_pointer,
            before_hlsl_legalization: self.before_legalization,
            relax_block_layout: self.relax_block_layout == Some(true),
            uniform_buffer_standard_layout: self.uniform_buffer_standard_layout,
            scalar_block_layout: self.scalar_block_layout,
            skip_block_layout: self.skip_block_layout,
            ..Default::default()
        }
    }
}

pub trait Validator: Default {
    fn with_env(target_env: TargetEnv) -> Self;
    fn validate(&self, binary: impl AsRef<[u32]>, options: Option<ValidatorOptions>) -> Result<(), Error>;
}

pub fn create(te: Option<TargetEnv>) -> impl Validator {
    compiled::CompiledValidator::with_env(te.unwrap_or_default())
}

pub mod compiled {
    #[derive(Default)]
    pub struct CompiledValidator(pub(super) crate::TargetEnv);
}

pub mod tool {
    pub use super::compiled::CompiledValidator as ToolValidator;
}

impl Validator for compiled::CompiledValidator {
    fn with_env(target_env: TargetEnv) -> Self {
        Self(target_env)
    }

    fn validate(&self, binary: impl AsRef<[u32]>, options: Option<ValidatorOptions>) -> Result<(), Error> {
        let rules = options.unwrap_or_default().to_spirel(self.0.to_spirel()?);
        spirel::validate_with(binary.as_ref(), &rules).map_err(first_of)
    }
}
