// The C++ headers, as a C++ program uses them.

#include <spirv-tools/linker.hpp>
#include <spirv-tools/optimizer.hpp>

#include "check.h"

using namespace spvtools;
using Words = std::vector<uint32_t>;

static const spv_target_env ENV = SPV_ENV_UNIVERSAL_1_0;
static std::string heard;

static const char VERTEX[] = R"(
  OpCapability Shader OpMemoryModel Logical GLSL450 OpEntryPoint Vertex %main "main" %dead %live
  OpName %dead "dead" OpName %live "live" OpDecorate %dead Location 0 OpDecorate %live Location 1
  %void = OpTypeVoid %signature = OpTypeFunction %void %float = OpTypeFloat 32 %one = OpConstant %float 1
  %out = OpTypePointer Output %float %dead = OpVariable %out Output %live = OpVariable %out Output
  %main = OpFunction %void None %signature %entry = OpLabel
  OpStore %dead %one OpStore %live %one OpReturn OpFunctionEnd)";

static void hear(spv_message_level_t, const char*, const spv_position_t&, const char* message) { heard = message; }

static bool has(const std::string& text, const char* part) { return text.find(part) != std::string::npos; }

static Words assembled(const std::string& text) {
  Words words;
  CHECK(SpirvTools(ENV).Assemble(text, &words));
  return words;
}

static std::string listing(const Words& words) {
  std::string text;
  CHECK(SpirvTools(ENV).Validate(words) && SpirvTools(ENV).Disassemble(words, &text));
  return text;
}

static std::string after(Optimizer& optimizer, const char* text) {
  Words words = assembled(text);
  CHECK(optimizer.Run(words.data(), words.size(), &words));
  return listing(words);
}

static std::string after(Optimizer::PassToken&& pass, const char* text) {
  Optimizer optimizer(ENV);
  return after(optimizer.RegisterPass(std::move(pass)), text);
}

static void tools() {
  SpirvTools tools(ENV);
  tools.SetMessageConsumer(hear);
  Words words = assembled(FRAGMENT);
  CHECK(tools.IsValid() && !SpirvTools(SPV_ENV_MAX).IsValid());
  CHECK(!tools.Assemble("OpWhat", &words) && has(heard, "OpWhat") && tools.Validate(words));
  CHECK(!tools.Validate(assembled(INVALID)) && has(heard, "OpIAdd"));
  ValidatorOptions options;
  options.SetUniversalLimit(spv_validator_limit_max_id_bound, 3);
  CHECK(!tools.Validate(words.data(), words.size(), options));

  size_t count = 0;
  CHECK(tools.Parse(
      words, [&](spv_endianness_t, const spv_parsed_header_t&) { return count = 5, SPV_SUCCESS; },
      [&](const spv_parsed_instruction_t& inst) { return count += inst.num_words, SPV_SUCCESS; }));
  CHECK(count == words.size());
}

static void every_pass_has_a_flag() {
  Optimizer optimizer(ENV);
  size_t count = 0;
  auto add = [&](Optimizer::PassToken&& pass) {
    CHECK(optimizer.RegisterPass(std::move(pass)).GetPassNames().size() == ++count);
  };
#define ADD(name, flag) add(Create##name##Pass());
  SPIREL_PLAIN_PASSES(ADD)
  add(CreateStructPackingPass("Block", "std430"));

  // A flag's argument is read when it runs.
  Optimizer::PassToken with_arguments[] = {
      CreateLoopFissionPass(8), CreateLoopFusionPass(8), CreateLoopUnrollPass(true), CreateLoopUnrollPass(false, 2),
      CreateReduceLoadSizePass(), CreateScalarReplacementPass(), CreateSwitchDescriptorSetPass(0, 1),
      CreateConvertToSampledImagePass({{0, 1}, {0, 2}}), CreateEliminateDeadInputComponentsPass(), CreateNullPass()};
  for (auto& pass : with_arguments) CHECK(has(after(std::move(pass), FRAGMENT), "OpFMul"));
  CHECK(has(after(CreateModifyMaximalReconvergencePass(true), FRAGMENT), "MaximallyReconverges"));
}

static void optimizing() {
  Optimizer optimizer(ENV);
  std::ostringstream listings, times;
  optimizer.SetMessageConsumer(hear);
  optimizer.RegisterPerformancePasses().SetPrintAll(&listings).SetTimeReport(&times).SetValidateAfterAll(true);
  CHECK(!has(after(optimizer, FRAGMENT), "%local") && has(listings.str(), "%local") && has(times.str(), "validate"));
  CHECK(!optimizer.RegisterPassesFromFlags({"--strip-debug", "--unheard-of"}) && has(heard, "--unheard-of"));
  CHECK(std::string(optimizer.GetPassNames().back()) == "strip-debug");

  const Words invalid = assembled(INVALID), valid = assembled(FRAGMENT);
  Words out = {1};
  CHECK(!optimizer.Run(invalid.data(), invalid.size(), &out) && has(heard, "OpIAdd") && out.size() == 1);
  optimizer.SetValidateAfterAll(false);
  CHECK(optimizer.Run(invalid.data(), invalid.size(), &out, ValidatorOptions(), true) && out.size() > 5);
  optimizer.SetTargetEnv(SPV_ENV_OPENCL_1_2);
  CHECK(!optimizer.Run(valid.data(), valid.size(), &out, OptimizerOptions()));

  CHECK(after(CreateAggressiveDCEPass(true), FRAGMENT).size() > after(CreateAggressiveDCEPass(), FRAGMENT).size());
  const std::unordered_map<uint32_t, std::string> literals = {{7, "1.5"}};
  const std::unordered_map<uint32_t, Words> bits = {{7, {0x40400000}}};
  CHECK(has(after(CreateSetSpecConstantDefaultValuePass(literals), FRAGMENT), "OpSpecConstant %float 1.5"));
  CHECK(has(after(CreateSetSpecConstantDefaultValuePass(bits), FRAGMENT), "OpSpecConstant %float 3"));
}

static void across_stages() {
  std::unordered_set<uint32_t> locations, built_ins;
  Optimizer earlier(ENV);
  earlier.RegisterPass(CreateEliminateDeadOutputStoresPass(&locations, &built_ins));
  after(CreateAnalyzeLiveInputPass(&locations, &built_ins), FRAGMENT);
  CHECK(locations == std::unordered_set<uint32_t>{1});
  std::string text = after(earlier, VERTEX);
  CHECK(has(text, "OpStore %live") && !has(text, "OpStore %dead") && has(text, "%dead"));
  text = after(earlier.RegisterPass(CreateAggressiveDCEPass(false, true)), VERTEX);
  CHECK(has(text, "OpStore %live") && !has(text, "%dead"));
}

static void linking() {
  const std::string start = "OpCapability Shader OpCapability Linkage OpMemoryModel Logical GLSL450 "
                            "OpDecorate %x LinkageAttributes \"x\" ";
  const std::string rest = " %int = OpTypeInt 32 1 %private = OpTypePointer Private %int %x = OpVariable %private Private";
  const Words importer = assembled(start + "Import" + rest), exporter = assembled(start + "Export" + rest);
  Context first(ENV);
  first.SetMessageConsumer(hear);
  Context context(std::move(first));
  LinkerOptions options;
  options.SetCreateLibrary(true);
  options.SetInFiles({"user.spv"});
  Words linked;
  CHECK(Link(context, {importer, exporter}, &linked, options) == SPV_SUCCESS);
  CHECK(has(listing(linked), "Export") && !has(listing(linked), "Import"));
  CHECK(Link(context, {importer}, &linked, options) == SPV_ERROR_INVALID_BINARY);
  CHECK(has(heard, "user.spv") && linked.empty());
  options.SetFnVarTargetsCsv("not a table");
  CHECK(Link(context, {importer, exporter}, &linked, options) == SPV_ERROR_FNVAR);
}

int main() {
  tools();
  every_pass_has_a_flag();
  optimizing();
  across_stages();
  linking();
}
