//! What holds for all passes of a run.

use spirel_grammar::TargetEnv;

/// Which liberties the optimizer takes with floats.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum FloatMode {
    /// Those that the module grants. A plain shader grants what Vulkan allows.
    #[default]
    Module,
    /// None: every result stays the same, bit for bit.
    Exact,
}

/// The optimizer's options.
#[derive(Clone, Debug)]
pub struct Options {
    /// The environment that the module is for.
    pub target_env: TargetEnv,
    /// Which liberties to take with floats.
    pub float: FloatMode,
    /// Keeps unused resources.
    pub preserve_bindings: bool,
    /// Keeps the unused variables that entry points list.
    pub preserve_interface: bool,
    /// Removes the outputs that no code uses. The next stage must not declare them.
    pub remove_unused_outputs: bool,
    /// Keeps unused specialization constants.
    pub preserve_spec_constants: bool,
    /// The largest id bound that the output may have.
    pub max_id_bound: u32,
}

impl Default for Options {
    fn default() -> Self {
        Options {
            target_env: TargetEnv::default(),
            float: FloatMode::Module,
            preserve_bindings: false,
            preserve_interface: false,
            remove_unused_outputs: false,
            preserve_spec_constants: false,
            max_id_bound: 0x3F_FFFF,
        }
    }
}
