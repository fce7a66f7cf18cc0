// The optimizer for C++11, under SPIRV-Tools' names. Each pass is a flag of `spirel opt`, and
// `spirel opt --help` says what it does.

#ifndef INCLUDE_SPIRV_TOOLS_OPTIMIZER_HPP_
#define INCLUDE_SPIRV_TOOLS_OPTIMIZER_HPP_

#include <algorithm>
#include <locale>
#include <ostream>
#include <sstream>
#include <unordered_map>
#include <unordered_set>

#include "libspirv.hpp"

namespace spvtools {
inline namespace spirel_abi {

namespace opt {
struct DescriptorSetAndBinding {
  uint32_t descriptor_set;
  uint32_t binding;
};
}  // namespace opt

// A list of passes, which run in the order registered. It can run any number of times.
class Optimizer {
 public:
  // A pass, as the Create functions give it.
  struct PassToken {
    // Registers the pass, and returns whether that worked.
    std::function<bool(spv_optimizer_t*)> add_to;
  };

  explicit Optimizer(spv_target_env env) : optimizer_(spvOptimizerCreate(env)) {
    spirelOptimizerSetMessageConsumer(optimizer_, spirel_detail::Consume, &consumer_);
  }
  Optimizer(const Optimizer&) = delete;
  Optimizer& operator=(const Optimizer&) = delete;
  ~Optimizer() { spvOptimizerDestroy(optimizer_); }

  void SetMessageConsumer(MessageConsumer consumer) { consumer_ = std::move(consumer); }
  const MessageConsumer& consumer() const { return consumer_; }
  void SetTargetEnv(spv_target_env env) { spirelOptimizerSetTargetEnv(optimizer_, env); }

  // If the pass cannot be added, the consumer hears why, and every run fails.
  Optimizer& RegisterPass(PassToken&& pass) {
    is_whole_ &= pass.add_to(optimizer_);
    return *this;
  }

  // Once any pass asks to preserve the interface, all do.
  bool RegisterPassFromFlag(const std::string& flag, bool preserve_interface = false) {
    if (preserve_interface) spirelOptimizerPreserveInterface(optimizer_);
    return spvOptimizerRegisterPassFromFlag(optimizer_, flag.c_str());
  }
  bool RegisterPassesFromFlags(const std::vector<std::string>& flags, bool preserve_interface = false) {
    for (const std::string& flag : flags) {
      if (!RegisterPassFromFlag(flag, preserve_interface)) return false;
    }
    return true;
  }
  Optimizer& RegisterPerformancePasses(bool preserve_interface = false) { return Pipeline("-O", preserve_interface); }
  Optimizer& RegisterSizePasses(bool preserve_interface = false) { return Pipeline("-Os", preserve_interface); }
  Optimizer& RegisterLegalizationPasses(bool preserve_interface = false) {
    return Pipeline("--legalize-hlsl", preserve_interface);
  }

  // Whether it looks like a pass's flag, known or not.
  bool FlagHasValidForm(const std::string& flag) const {
    return flag == "-O" || flag == "-Os" || (flag.size() > 2 && flag.compare(0, 2, "--") == 0);
  }

  // The input may lie in the output vector. A failure leaves the output as it was.
  bool Run(const uint32_t* words, size_t count, std::vector<uint32_t>* optimized,
           const spv_optimizer_options options) const {
    spv_binary binary = nullptr;
    bool succeeded = is_whole_ && spvOptimizerRun(optimizer_, words, count, &binary, options) == SPV_SUCCESS;
    spirel_detail::Take(binary, optimized);
    return succeeded;
  }
  bool Run(const uint32_t* words, size_t count, std::vector<uint32_t>* optimized) const {
    return Run(words, count, optimized, nullptr);
  }
  bool Run(const uint32_t* words, size_t count, std::vector<uint32_t>* optimized, const ValidatorOptions& rules,
           bool skip_validation) const {
    OptimizerOptions options;
    options.set_validator_options(rules);
    options.set_run_validator(!skip_validation);
    return Run(words, count, optimized, options);
  }

  // A pipeline counts as its stages. The names last as long as the optimizer.
  std::vector<const char*> GetPassNames() const {
    std::vector<const char*> names;
    while (const char* name = spirelOptimizerPassName(optimizer_, names.size())) names.push_back(name);
    return names;
  }

  // --print-all, --time-report and --validate-after-all. A null stream turns the first two off.
  Optimizer& SetPrintAll(std::ostream* stream) {
    spirelOptimizerSetPrintAll(optimizer_, stream ? Write : nullptr, stream);
    return *this;
  }
  Optimizer& SetTimeReport(std::ostream* stream) {
    spirelOptimizerSetTimeReport(optimizer_, stream ? Write : nullptr, stream);
    return *this;
  }
  Optimizer& SetValidateAfterAll(bool on) {
    spirelOptimizerSetValidateAfterAll(optimizer_, on);
    return *this;
  }

 private:
  Optimizer& Pipeline(const char* flag, bool preserve_interface) {
    RegisterPassFromFlag(flag, preserve_interface);
    return *this;
  }
  static void Write(void* stream, const char* text, size_t length) {
    static_cast<std::ostream*>(stream)->write(text, static_cast<std::streamsize>(length));
  }

  spv_optimizer_t* optimizer_;
  MessageConsumer consumer_;
  bool is_whole_ = true;
};

namespace spirel_detail {

// The pass whose flag these pieces spell.
template <typename... Pieces>
Optimizer::PassToken Flag(const Pieces&... pieces) {
  std::ostringstream text;
  text.imbue(std::locale::classic());
  const bool written[] = {static_cast<bool>(text << pieces)...};
  static_cast<void>(written);
  const std::string flag = text.str();
  return {[flag](spv_optimizer_t* optimizer) { return spvOptimizerRegisterPassFromFlag(optimizer, flag.c_str()); }};
}

using Set = std::unordered_set<uint32_t>;

inline void Insert(void* set, uint32_t value) { static_cast<Set*>(set)->insert(value); }

inline size_t Export(void* opaque, uint32_t* values, size_t room) {
  const Set& set = *static_cast<const Set*>(opaque);
  if (set.size() <= room) std::copy(set.begin(), set.end(), values);
  return set.size();
}

}  // namespace spirel_detail

// The passes without arguments: X(the name between Create and Pass, the flag).
#define SPIREL_PLAIN_PASSES(X) \
  X(AmdExtToKhr, "--amd-ext-to-khr") \
  X(BlockMerge, "--merge-blocks") \
  X(CCP, "--ccp") \
  X(CFGCleanup, "--cfg-cleanup") \
  X(CanonicalizeIds, "--canonicalize-ids") \
  X(CodeSinking, "--code-sink") \
  X(CombineAccessChains, "--combine-access-chains") \
  X(CompactIds, "--compact-ids") \
  X(ConvertRelaxedToHalf, "--convert-relaxed-to-half") \
  X(ConvertToUntyped, "--convert-to-untyped") \
  X(CopyPropagateArrays, "--copy-propagate-arrays") \
  X(DeadBranchElim, "--eliminate-dead-branches") \
  X(DeadInsertElim, "--eliminate-dead-inserts") \
  X(DeadVariableElimination, "--eliminate-dead-variables") \
  X(DescriptorArrayScalarReplacement, "--descriptor-array-scalar-replacement") \
  X(DescriptorCompositeScalarReplacement, "--descriptor-composite-scalar-replacement") \
  X(DescriptorScalarReplacement, "--descriptor-scalar-replacement") \
  X(EliminateDeadConstant, "--eliminate-dead-const") \
  X(EliminateDeadFunctions, "--eliminate-dead-functions") \
  X(EliminateDeadInputComponents, "--eliminate-dead-input-components=all-stages") \
  X(EliminateDeadInputComponentsSafe, "--eliminate-dead-input-components") \
  X(EliminateDeadMembers, "--eliminate-dead-members") \
  X(EliminateDeadOutputComponents, "--eliminate-dead-output-components") \
  X(FixFuncCallArguments, "--fix-func-call-param") \
  X(FixStorageClass, "--fix-storage-class") \
  X(FlattenDecoration, "--flatten-decorations") \
  X(FoldSpecConstantOpAndComposite, "--fold-spec-const-op-composite") \
  X(FreezeSpecConstantValue, "--freeze-spec-const") \
  X(GraphicsRobustAccess, "--graphics-robust-access") \
  X(IfConversion, "--if-conversion") \
  X(InlineExhaustive, "--inline-entry-points-exhaustive") \
  X(InlineOpaque, "--inline-entry-points-opaque") \
  X(InsertExtractElim, "--eliminate-insert-extract") \
  X(InterfaceVariableScalarReplacement, "--interface-variable-scalar-replacement") \
  X(InterpolateFixup, "--interpolate-fixup") \
  X(InvocationInterlockPlacement, "--invocation-interlock-placement") \
  X(LegalizeMultidimArray, "--legalize-multidim-array") \
  X(LocalAccessChainConvert, "--convert-local-access-chains") \
  X(LocalMultiStoreElim, "--eliminate-local-multi-store") \
  X(LocalRedundancyElimination, "--local-redundancy-elimination") \
  X(LocalSingleBlockLoadStoreElim, "--eliminate-local-single-block") \
  X(LocalSingleStoreElim, "--eliminate-local-single-store") \
  X(LoopInvariantCodeMotion, "--loop-invariant-code-motion") \
  X(LoopPeeling, "--loop-peeling") \
  X(LoopUnswitch, "--loop-unswitch") \
  X(MergeReturn, "--merge-return") \
  X(OpExtInstWithForwardReferenceFixup, "--fix-opextinst-opcodes") \
  X(PrivateToLocal, "--private-to-local") \
  X(RedundancyElimination, "--redundancy-elimination") \
  X(RelaxFloatOps, "--relax-float-ops") \
  X(RemoveDontInline, "--remove-dont-inline") \
  X(RemoveDuplicates, "--remove-duplicates") \
  X(RemoveUnusedInterfaceVariables, "--remove-unused-interface-variables") \
  X(ReplaceDescArrayAccessUsingVarIndex, "--replace-desc-array-access-using-var-index") \
  X(ReplaceInvalidOpcode, "--replace-invalid-opcode") \
  X(ResolveBindingConflicts, "--resolve-binding-conflicts") \
  X(SSARewrite, "--ssa-rewrite") \
  X(Simplification, "--simplify-instructions") \
  X(SplitCombinedImageSampler, "--split-combined-image-sampler") \
  X(SpreadVolatileSemantics, "--spread-volatile-semantics") \
  X(StrengthReduction, "--strength-reduction") \
  X(StripDebugInfo, "--strip-debug") \
  X(StripNonSemanticInfo, "--strip-nonsemantic") \
  X(StripReflectInfo, "--strip-reflect") \
  X(TrimCapabilities, "--trim-capabilities") \
  X(UnifyConstant, "--unify-const") \
  X(UpgradeMemoryModel, "--upgrade-memory-model") \
  X(VectorDCE, "--vector-dce") \
  X(Workaround1209, "--workaround-1209") \
  X(WrapOpKill, "--wrap-opkill")

#define SPIREL_DEFINE_PASS(name, flag) \
  inline Optimizer::PassToken Create##name##Pass() { return spirel_detail::Flag(flag); }
SPIREL_PLAIN_PASSES(SPIREL_DEFINE_PASS)
#undef SPIREL_DEFINE_PASS

// These three do nothing, as in SPIRV-Tools.
inline Optimizer::PassToken CreateNullPass() {
  return {[](spv_optimizer_t*) { return true; }};
}
inline Optimizer::PassToken CreatePropagateLineInfoPass() { return CreateNullPass(); }
inline Optimizer::PassToken CreateRedundantLineInfoElimPass() { return CreateNullPass(); }

// Either choice then holds for all of the optimizer's passes.
inline Optimizer::PassToken CreateAggressiveDCEPass(bool preserve_interface = false, bool remove_outputs = false) {
  return {[=](spv_optimizer_t* optimizer) {
    if (preserve_interface) spirelOptimizerPreserveInterface(optimizer);
    if (remove_outputs) spirelOptimizerRemoveUnusedOutputs(optimizer);
    return spvOptimizerRegisterPassFromFlag(optimizer, "--eliminate-dead-code-aggressive");
  }};
}

inline Optimizer::PassToken CreateLoopFissionPass(size_t registers) {
  return spirel_detail::Flag("--loop-fission=", registers);
}
inline Optimizer::PassToken CreateLoopFusionPass(size_t registers) {
  return spirel_detail::Flag("--loop-fusion=", registers);
}
inline Optimizer::PassToken CreateLoopUnrollPass(bool fully, int factor = 0) {
  if (fully) return spirel_detail::Flag("--loop-unroll");
  return factor > 1 ? spirel_detail::Flag("--loop-unroll-partial=", factor) : CreateNullPass();
}
inline Optimizer::PassToken CreateModifyMaximalReconvergencePass(bool add) {
  return spirel_detail::Flag("--modify-maximal-reconvergence=", add ? "add" : "remove");
}
inline Optimizer::PassToken CreateReduceLoadSizePass(double ratio = 0.9) {
  return spirel_detail::Flag("--reduce-load-size=", ratio);
}
inline Optimizer::PassToken CreateScalarReplacementPass(uint32_t most_parts = 0) {
  return spirel_detail::Flag("--scalar-replacement=", most_parts);
}
inline Optimizer::PassToken CreateStructPackingPass(const char* name, const char* rule) {
  return spirel_detail::Flag("--struct-packing=", name, ":", rule);
}
inline Optimizer::PassToken CreateSwitchDescriptorSetPass(uint32_t from, uint32_t to) {
  return spirel_detail::Flag("--switch-descriptorset=", from, ":", to);
}

inline Optimizer::PassToken CreateConvertToSampledImagePass(const std::vector<opt::DescriptorSetAndBinding>& slots) {
  std::string list;
  for (const auto& slot : slots) list += std::to_string(slot.descriptor_set) + ":" + std::to_string(slot.binding) + " ";
  return spirel_detail::Flag("--convert-to-sampled-image=", list);
}

// New defaults by SpecId, as literals.
inline Optimizer::PassToken CreateSetSpecConstantDefaultValuePass(
    const std::unordered_map<uint32_t, std::string>& literals) {
  std::string list;
  for (const auto& entry : literals) list += std::to_string(entry.first) + ":" + entry.second + " ";
  return spirel_detail::Flag("--set-spec-const-default-value=", list);
}

// The same as words, the low one first.
inline Optimizer::PassToken CreateSetSpecConstantDefaultValuePass(
    const std::unordered_map<uint32_t, std::vector<uint32_t>>& words) {
  std::vector<uint32_t> ids;
  std::vector<uint64_t> bits;
  for (const auto& entry : words) {
    if (entry.second.empty()) continue;
    ids.push_back(entry.first);
    bits.push_back(entry.second[0] | (entry.second.size() > 1 ? uint64_t{entry.second[1]} << 32 : 0));
  }
  return {[ids, bits](spv_optimizer_t* optimizer) {
    spirelOptimizerRegisterSpecDefaults(optimizer, ids.data(), bits.data(), ids.size());
    return true;
  }};
}

// The first fills the sets from a stage, and the second reads them for the stage before it. Both do
// so when they run, so the sets must last until then.
inline Optimizer::PassToken CreateAnalyzeLiveInputPass(std::unordered_set<uint32_t>* locations,
                                                       std::unordered_set<uint32_t>* built_ins) {
  return {[=](spv_optimizer_t* optimizer) {
    spirelOptimizerRegisterLiveInputAnalysis(optimizer, spirel_detail::Insert, locations, built_ins);
    return true;
  }};
}
inline Optimizer::PassToken CreateEliminateDeadOutputStoresPass(std::unordered_set<uint32_t>* locations,
                                                                std::unordered_set<uint32_t>* built_ins) {
  return {[=](spv_optimizer_t* optimizer) {
    spirelOptimizerRegisterDeadOutputStores(optimizer, spirel_detail::Export, locations, built_ins);
    return true;
  }};
}

}  // namespace spirel_abi
}  // namespace spvtools

#endif
