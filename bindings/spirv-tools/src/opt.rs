//! The optimizer.

use crate::binary::Binary;
use crate::error::{MessageCallback, explain};
use crate::val::ValidatorOptions;
use crate::{Error, TargetEnv};

macro_rules! passes {
    ($($variant:ident $(= $flag:literal)?,)*) => {
        #[derive(Clone, Copy, Debug)]
        #[repr(C)]
        pub enum Passes { $($variant),* }

        /// Each pass's flag. Three have none, since they do nothing in SPIRV-Tools either.
        const FLAGS: &[&[&str]] = &[$(&[$($flag)?]),*];
    };
}

passes! {
    AggressiveDCE = "--eliminate-dead-code-aggressive",
    AmdExtToKhr = "--amd-ext-to-khr",
    BlockMerge = "--merge-blocks",
    ConditionalConstantPropagation = "--ccp",
    CFGCleanup = "--cfg-cleanup",
    CodeSinking = "--code-sink",
    CombineAccessChains = "--combine-access-chains",
    CompactIds = "--compact-ids",
    ConvertRelaxedToHalf = "--convert-relaxed-to-half",
    CopyPropagateArrays = "--copy-propagate-arrays",
    DeadBranchElim = "--eliminate-dead-branches",
    DeadInsertElim = "--eliminate-dead-inserts",
    DeadVariableElimination = "--eliminate-dead-variables",
    DescriptorScalarReplacement = "--descriptor-scalar-replacement",
    EliminateDeadConstant = "--eliminate-dead-const",
    EliminateDeadFunctions = "--eliminate-dead-functions",
    EliminateDeadMembers = "--eliminate-dead-members",
    FixStorageClass = "--fix-storage-class",
    FlattenDecoration = "--flatten-decorations",
    FoldSpecConstantOpAndComposite = "--fold-spec-const-op-composite",
    FreezeSpecConstantValue = "--freeze-spec-const",
    GraphicsRobustAccess = "--graphics-robust-access",
    IfConversion = "--if-conversion",
    InlineExhaustive = "--inline-entry-points-exhaustive",
    InlineOpaque = "--inline-entry-points-opaque",
    InsertExtractElim = "--eliminate-insert-extract",
    InterpolateFixup = "--interpolate-fixup",
    LocalAccessChainConvert = "--convert-local-access-chains",
    LocalMultiStoreElim = "--eliminate-local-multi-store",
    LocalRedundancyElimination = "--local-redundancy-elimination",
    LocalSingleBlockLoadStoreElim = "--eliminate-local-single-block",
    LocalSingleStoreElim = "--eliminate-local-single-store",
    LoopInvariantCodeMotion = "--loop-invariant-code-motion",
    LoopPeeling = "--loop-peeling",
    LoopUnswitch = "--loop-unswitch",
    MergeReturn = "--merge-return",
    Null,
    PrivateToLocal = "--private-to-local",
    PropagateLineInfo,
    ReduceLoadSize = "--reduce-load-size",
    RedundancyElimination = "--redundancy-elimination",
    RedundantLineInfoElim,
    RelaxFloatOps = "--relax-float-ops",
    RemoveDuplicates = "--remove-duplicates",
    RemoveUnusedInterfaceVariables = "--remove-unused-interface-variables",
    ReplaceInvalidOpcode = "--replace-invalid-opcode",
    Simplification = "--simplify-instructions",
    SSARewrite = "--ssa-rewrite",
    StrengthReduction = "--strength-reduction",
    StripDebugInfo = "--strip-debug",
    StripNonSemanticInfo = "--strip-nonsemantic",
    UnifyConstant = "--unify-const",
    UpgradeMemoryModel = "--upgrade-memory-model",
    VectorDCE = "--vector-dce",
    Workaround1209 = "--workaround-1209",
    WrapOpKill = "--wrap-opkill",
}

#[derive(Clone, Default)]
pub struct Options {
    /// The rules for the input, which is validated whether or not they are given.
    pub validator_options: Option<ValidatorOptions>,
    pub max_id_bound: Option<u32>,
    pub preserve_bindings: bool,
    pub preserve_spec_constants: bool,
}

pub trait Optimizer {
    fn with_env(target_env: TargetEnv) -> Self;

    /// The callback hears every error, and the returned one holds the first.
    fn optimize<MC: MessageCallback>(
        &self,
        input: impl AsRef<[u32]>,
        msg_callback: &mut MC,
        options: Option<Options>,
    ) -> Result<Binary, Error>;

    fn register_pass(&mut self, pass: Passes) -> &mut Self;
    fn register_performance_passes(&mut self) -> &mut Self;
    fn register_size_passes(&mut self) -> &mut Self;
    fn register_hlsl_legalization_passes(&mut self) -> &mut Self;
}

pub fn create(te: Option<TargetEnv>) -> impl Optimizer {
    compiled::CompiledOptimizer::with_env(te.unwrap_or_default())
}

pub mod compiled {
    #[derive(Default)]
    pub struct CompiledOptimizer {
        pub(super) env: crate::TargetEnv,
        pub(super) flags: Vec<&'static str>,
    }
}

pub mod tool {
    pub use super::compiled::CompiledOptimizer as ToolOptimizer;
}

impl compiled::CompiledOptimizer {
    fn register(&mut self, flags: &[&'static str]) -> &mut Self {
        self.flags.extend(flags);
        self
    }
}

impl Optimizer for compiled::CompiledOptimizer {
    fn with_env(env: TargetEnv) -> Self {
        Self { env, flags: Vec::new() }
    }

    fn optimize<MC: MessageCallback>(
        &self,
        input: impl AsRef<[u32]>,
        msg_callback: &mut MC,
        options: Option<Options>,
    ) -> Result<Binary, Error> {
        let (env, options) = (self.env.to_spirel()?, options.unwrap_or_default());
        let mut optimizer = spirel::Optimizer::new(env);
        optimizer.validation = options.validator_options.unwrap_or_default().to_spirel(env);
        let own = optimizer.options_mut();
        own.max_id_bound = options.max_id_bound.unwrap_or(own.max_id_bound);
        own.preserve_bindings = options.preserve_bindings;
        own.preserve_spec_constants = options.preserve_spec_constants;
        let optimizer = self.flags.iter().copied().try_fold(optimizer, spirel::Optimizer::flag);
        let words = optimizer.and_then(|optimizer| optimizer.run(input.as_ref()));
        words.map(Binary::OwnedU32).map_err(|error| explain(error, msg_callback))
    }

    fn register_pass(&mut self, pass: Passes) -> &mut Self {
        self.register(FLAGS[pass as usize])
    }

    fn register_performance_passes(&mut self) -> &mut Self {
        self.register(&["-O"])
    }

    fn register_size_passes(&mut self) -> &mut Self {
        self.register(&["-Os"])
    }

    fn register_hlsl_legalization_passes(&mut self) -> &mut Self {
        self.register(&["--legalize-hlsl"])
    }
}

#[test]
fn every_pass_has_a_flag_that_spirel_knows() {
    for flag in FLAGS.concat() {
        assert!(spirel::Optimizer::default().flag(flag).is_ok(), "{flag}");
    }
}
