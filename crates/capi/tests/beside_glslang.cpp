// Uses spirel's interfaces in a process where a shared glslang optimizes with the real SPIRV-Tools.

#include <dlfcn.h>
#include <glslang/Include/glslang_c_interface.h>
#include <glslang/Public/resource_limits_c.h>

#include <spirv-tools/optimizer.hpp>

#include "check.h"

static std::vector<uint32_t> optimized_by_glslang() {
  glslang_input_t input = {};
  input.stage = GLSLANG_STAGE_FRAGMENT;
  input.client = GLSLANG_CLIENT_VULKAN;
  input.client_version = GLSLANG_TARGET_VULKAN_1_0;
  input.target_language = GLSLANG_TARGET_SPV;
  input.target_language_version = GLSLANG_TARGET_SPV_1_0;
  input.code = "#version 450\nlayout(location = 0) out float o; float f() { return 1; } void main() { o = f(); }";
  input.resource = glslang_default_resource();
  glslang_initialize_process();
  glslang_shader_t* shader = glslang_shader_create(&input);
  CHECK(glslang_shader_preprocess(shader, &input) && glslang_shader_parse(shader, &input));
  glslang_program_t* program = glslang_program_create();
  glslang_program_add_shader(program, shader);
  CHECK(glslang_program_link(program, GLSLANG_MSG_DEFAULT_BIT));
  glslang_spv_options_t options = {};
  options.optimize_size = options.validate = true;
  glslang_program_SPIRV_generate_with_options(program, input.stage, &options);
  const uint32_t* words = glslang_program_SPIRV_get_ptr(program);
  return {words, words + glslang_program_SPIRV_get_size(program)};
}

int main() {
  std::vector<uint32_t> words = optimized_by_glslang();
  std::string text;
  CHECK(spvtools::SpirvTools(SPV_ENV_VULKAN_1_0).Disassemble(words, &text));
  CHECK(text.find("OpStore") != std::string::npos && text.find("OpFunctionCall") == std::string::npos);
  CHECK(spvtools::Optimizer(SPV_ENV_VULKAN_1_0).RegisterPerformancePasses().Run(words.data(), words.size(), &words));

  auto theirs = reinterpret_cast<const char* (*)()>(dlsym(RTLD_DEFAULT, "spvSoftwareVersionDetailsString"));
  CHECK(theirs && std::string(theirs()).find("spirel") == std::string::npos);
  CHECK(std::string(spvSoftwareVersionDetailsString()).find("spirel") == 0);
}
