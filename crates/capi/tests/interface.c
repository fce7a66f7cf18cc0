/* The C interface, as a C program uses it. */

#include <pthread.h>
#include <spirv-tools/libspirv.h>
#include <string.h>

#include "check.h"

static spv_context context;
static char last_message[500];

static void remember(spv_message_level_t level, const char* source, const spv_position_t* at, const char* message) {
  CHECK(level == SPV_MSG_ERROR && source && at);
  snprintf(last_message, sizeof last_message, "%s", message);
}

static spv_binary assembled(const char* text) {
  spv_binary binary;
  CHECK(spvTextToBinary(context, text, strlen(text) + 1, &binary, NULL) == SPV_SUCCESS);
  return binary;
}

static bool lists(spv_binary binary, const char* part) {
  spv_text text;
  uint32_t options = SPV_BINARY_TO_TEXT_OPTION_FRIENDLY_NAMES;
  CHECK(spvBinaryToText(context, binary->code, binary->wordCount, options, &text, NULL) == SPV_SUCCESS);
  CHECK(strlen(text->str) == text->length);
  bool found = strstr(text->str, part) != NULL;
  spvTextDestroy(text);
  return found;
}

static void environments(void) {
  spv_target_env env;
  CHECK(spvParseTargetEnv("vulkan1.1spv1.4", &env) && env == SPV_ENV_VULKAN_1_1_SPIRV_1_4);
  CHECK(spvParseTargetEnv("opencl2.1embedded", &env) && env == SPV_ENV_OPENCL_EMBEDDED_2_1);
  CHECK(spvParseTargetEnv("vulkan1.1spv1.4 and more", &env) && env == SPV_ENV_VULKAN_1_1_SPIRV_1_4);
  CHECK(!spvParseTargetEnv("", &env) && !spvParseTargetEnv(NULL, &env) && env == SPV_ENV_UNIVERSAL_1_0);
  CHECK(spvParseVulkanEnv(1 << 22, 0x10400, &env) && env == SPV_ENV_VULKAN_1_1_SPIRV_1_4);
  CHECK(!spvParseVulkanEnv(2 << 22, 0x10000, &env));
  for (int code = 0; code <= SPV_ENV_MAX; code++) {
    spv_context made = spvContextCreate((spv_target_env)code);
    CHECK((made == NULL) == (code == SPV_ENV_WEBGPU_0 || code == SPV_ENV_MAX));
    spvContextDestroy(made);
  }
  CHECK(strstr(spvTargetEnvDescription(SPV_ENV_VULKAN_1_2), "Vulkan 1.2"));
  CHECK(strstr(spvSoftwareVersionDetailsString(), spvSoftwareVersionString()));
  CHECK(!strcmp(spvOpcodeString(128), "IAdd") && !strcmp(spvOpcodeString(0x10080), "unknown"));
}

static void text(void) {
  const char* wrong = "OpNop\n  OpCapabilty Shader";
  spv_binary binary;
  spv_diagnostic diagnostic;
  CHECK(spvTextToBinary(context, wrong, strlen(wrong), &binary, &diagnostic) == SPV_ERROR_INVALID_TEXT && !binary);
  CHECK(diagnostic->isTextSource && strstr(diagnostic->error, "OpCapability"));
  CHECK(diagnostic->position.line == 1 && diagnostic->position.column == 2 && diagnostic->position.index == 8);
  spvDiagnosticDestroy(diagnostic);

  const char* numbered = "%7 = OpTypeVoid";
  CHECK(spvTextToBinaryWithOptions(context, numbered, strlen(numbered), SPV_TEXT_TO_BINARY_OPTION_PRESERVE_NUMERIC_IDS,
                                   &binary, &diagnostic) == SPV_SUCCESS);
  CHECK(!diagnostic && binary->wordCount == 7 && binary->code[1] == 0x10000 && binary->code[6] == 7);
  spvBinaryDestroy(binary);

  CHECK(spvTextToBinary(context, NULL, 0, &binary, NULL) == SPV_ERROR_INVALID_TEXT);
  CHECK(spvTextToBinary(context, "OpNop", 5, NULL, NULL) == SPV_ERROR_INVALID_POINTER);
  CHECK(spvTextToBinary(NULL, "OpNop", 5, &binary, NULL) == SPV_ERROR_INVALID_POINTER);
}

typedef struct {
  size_t words, stop_at;
  bool saw_constant;
} Walk;

static spv_result_t on_header(void* walk, spv_endianness_t endian, uint32_t magic, uint32_t version,
                              uint32_t generator, uint32_t bound, uint32_t reserved) {
  CHECK(endian == SPV_ENDIANNESS_LITTLE && magic == 0x07230203 && version == 0x10000);
  CHECK(generator == 0 && bound > 10 && reserved == 0);
  ((Walk*)walk)->words = 5;
  return SPV_SUCCESS;
}

static spv_result_t on_instruction(void* user_data, const spv_parsed_instruction_t* inst) {
  Walk* walk = user_data;
  walk->words += inst->num_words;
  if (!strcmp(spvOpcodeString(inst->opcode), "SpecConstant")) {
    const spv_parsed_operand_t* value = &inst->operands[2];
    CHECK(inst->num_operands == 3 && inst->type_id == inst->words[1] && inst->result_id == inst->words[2]);
    CHECK(value->type == SPV_OPERAND_TYPE_TYPED_LITERAL_NUMBER && inst->words[value->offset] == 0x40000000);
    CHECK(value->number_kind == SPV_NUMBER_FLOATING && value->number_bit_width == 32);
    walk->saw_constant = true;
  }
  return walk->words == walk->stop_at ? SPV_REQUESTED_TERMINATION : SPV_SUCCESS;
}

static void parsing(void) {
  spv_binary binary = assembled(FRAGMENT);
  Walk whole = {0}, stopped = {.stop_at = 7}, cut = {0};
  CHECK(spvBinaryParse(context, &whole, binary->code, binary->wordCount, on_header, on_instruction, NULL) == 0);
  CHECK(whole.words == binary->wordCount && whole.saw_constant);
  CHECK(spvBinaryParse(context, &stopped, binary->code, binary->wordCount, on_header, on_instruction, NULL) ==
        SPV_REQUESTED_TERMINATION);
  CHECK(spvBinaryParse(context, &cut, binary->code, 9, on_header, on_instruction, NULL) == SPV_ERROR_INVALID_BINARY);
  CHECK(stopped.words == 7 && cut.words == 7);
  CHECK(spvOperandIsConcreteMask(SPV_OPERAND_TYPE_TENSOR_OPERANDS) && !spvOperandIsConcreteMask(SPV_OPERAND_TYPE_ID));
  CHECK(spvOperandIsConcrete(SPV_OPERAND_TYPE_GATHER_MODES) && !spvOperandIsConcrete(SPV_OPERAND_TYPE_OPTIONAL_ID));
  spvBinaryDestroy(binary);
}

static void validation(void) {
  spv_binary good = assembled(FRAGMENT), bad = assembled(INVALID);
  spv_const_binary_t good_view = {good->code, good->wordCount}, bad_view = {bad->code, bad->wordCount};
  spv_diagnostic diagnostic;
  CHECK(spvValidate(context, &good_view, &diagnostic) == SPV_SUCCESS && !diagnostic);
  CHECK(spvValidate(context, &bad_view, &diagnostic) == SPV_ERROR_INVALID_DATA);
  CHECK(diagnostic->position.index == 9 && strstr(diagnostic->error, "OpIAdd %float"));
  spvDiagnosticDestroy(diagnostic);
  CHECK(spvValidateBinary(context, NULL, 0, NULL) == SPV_ERROR_INVALID_BINARY);
  const uint32_t unknown_second[] = {0x07230203, 0x10000, 0, 1, 0, 0x20011, 1, 0x10fff};
  CHECK(spvValidateBinary(context, unknown_second, 8, &diagnostic) == SPV_ERROR_INVALID_BINARY);
  CHECK(diagnostic->position.index == 2);
  spvDiagnosticDestroy(diagnostic);

  spv_validator_options options = spvValidatorOptionsCreate();
  spvValidatorOptionsSetFriendlyNames(options, false);
  CHECK(spvValidateWithOptions(context, options, &bad_view, &diagnostic) != SPV_SUCCESS);
  CHECK(strstr(diagnostic->error, "OpIAdd %1") && !strstr(diagnostic->error, "%float"));
  spvDiagnosticDestroy(diagnostic);
  spvValidatorOptionsSetUniversalLimit(options, spv_validator_limit_max_global_variables, 2);
  CHECK(spvValidateWithOptions(context, options, &good_view, NULL) != SPV_SUCCESS);
  spvValidatorOptionsDestroy(options);
  spvBinaryDestroy(good);
  spvBinaryDestroy(bad);
}

static void* optimizing(void* unused) {
  spv_binary good = assembled(FRAGMENT), bad = assembled(INVALID), out;
  spv_optimizer_t* optimizer = spvOptimizerCreate(SPV_ENV_UNIVERSAL_1_0);
  spv_optimizer_options options = spvOptimizerOptionsCreate();
  spvOptimizerSetMessageConsumer(optimizer, remember);
  CHECK(!spvOptimizerRegisterPassFromFlag(optimizer, "--no-such-pass") && strstr(last_message, "--no-such-pass"));
  spvOptimizerRegisterPerformancePasses(optimizer);

  CHECK(spvOptimizerRun(optimizer, good->code, good->wordCount, &out, options) == SPV_SUCCESS);
  CHECK(spvValidateBinary(context, out->code, out->wordCount, NULL) == SPV_SUCCESS);
  CHECK(lists(good, "%local") && !lists(out, "%local"));
  size_t without_input = out->wordCount;
  spvBinaryDestroy(out);

  const char* flags[] = {"-Os", "--scalar-replacement=10"};
  CHECK(spvOptimizerRegisterPassesFromFlagsWhilePreservingTheInterface(optimizer, flags, 2));
  CHECK(spvOptimizerRun(optimizer, good->code, good->wordCount, &out, NULL) == SPV_SUCCESS);
  CHECK(out->wordCount > without_input);
  spvBinaryDestroy(out);

  CHECK(spvOptimizerRun(optimizer, bad->code, bad->wordCount, &out, options) == SPV_ERROR_INTERNAL && !out);
  CHECK(strstr(last_message, "OpIAdd"));
  spvOptimizerOptionsSetMaxIdBound(options, 5);
  CHECK(spvOptimizerRun(optimizer, good->code, good->wordCount, &out, options) != SPV_SUCCESS);
  CHECK(strstr(last_message, "bound"));

  /* Unvalidated damage may give anything but a crash or a leak. */
  spvOptimizerOptionsSetMaxIdBound(options, kDefaultMaxIdBound);
  spvOptimizerOptionsSetRunValidator(options, false);
  CHECK(spvOptimizerRun(optimizer, bad->code, bad->wordCount, &out, options) == SPV_SUCCESS);
  spvBinaryDestroy(out);
  for (size_t at = 0; at < good->wordCount; at++) {
    good->code[at] ^= 1;
    CHECK((spvOptimizerRun(optimizer, good->code, good->wordCount, &out, options) == SPV_SUCCESS) == (out != NULL));
    good->code[at] ^= 1;
    spvBinaryDestroy(out);
  }
  spvOptimizerOptionsDestroy(options);
  spvOptimizerDestroy(optimizer);
  spvBinaryDestroy(good);
  spvBinaryDestroy(bad);
  return unused;
}

int main(void) {
  context = spvContextCreate(SPV_ENV_UNIVERSAL_1_0);
  environments();
  text();
  parsing();
  validation();

  pthread_attr_t small_stack;
  pthread_t thread;
  CHECK(!pthread_attr_init(&small_stack) && !pthread_attr_setstacksize(&small_stack, 1 << 20));
  CHECK(!pthread_create(&thread, &small_stack, optimizing, NULL) && !pthread_join(thread, NULL));
  pthread_attr_destroy(&small_stack);
  spvContextDestroy(context);
  return 0;
}
