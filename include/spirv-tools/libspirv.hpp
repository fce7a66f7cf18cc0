// The assembler, the disassembler, the parser and the validator for C++11, under SPIRV-Tools' names.
// Everything is inline over the C interface. Consumers and parsers must not throw.

#ifndef INCLUDE_SPIRV_TOOLS_LIBSPIRV_HPP_
#define INCLUDE_SPIRV_TOOLS_LIBSPIRV_HPP_

#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "spirel.h"

namespace spvtools {
// It keeps these classes' symbols apart from those of SPIRV-Tools, whose layouts differ.
inline namespace spirel_abi {

using MessageConsumer =
    std::function<void(spv_message_level_t level, const char* source, const spv_position_t& at, const char* message)>;
using HeaderParser = std::function<spv_result_t(spv_endianness_t endianness, const spv_parsed_header_t& header)>;
using InstructionParser = std::function<spv_result_t(const spv_parsed_instruction_t& instruction)>;

namespace spirel_detail {

inline void Consume(void* user_data, spv_message_level_t level, const char* source, const spv_position_t* at,
                    const char* message) {
  const MessageConsumer& consumer = *static_cast<const MessageConsumer*>(user_data);
  if (consumer) consumer(level, source, *at, message);
}

// Moves a result of the C interface into a vector, which a failure leaves as it was.
inline void Take(spv_binary binary, std::vector<uint32_t>* words) {
  std::unique_ptr<spv_binary_t, void (*)(spv_binary)> owner(binary, spvBinaryDestroy);
  if (binary) words->assign(binary->code, binary->code + binary->wordCount);
}

// Owns a handle, and converts to it.
template <typename T>
class Handle {
 public:
  operator T*() const { return handle_.get(); }

 protected:
  Handle(T* handle, void (*destroy)(T*)) : handle_(handle, destroy) {}

 private:
  std::shared_ptr<T> handle_;
};

}  // namespace spirel_detail

// An environment and a message consumer.
class Context {
 public:
  explicit Context(spv_target_env env) : context_(spvContextCreate(env)) {}
  Context(Context&& other) : context_(nullptr) { *this = std::move(other); }
  Context& operator=(Context&& other) {
    std::swap(context_, other.context_);
    std::swap(consumer_, other.consumer_);
    return *this;
  }
  ~Context() { spvContextDestroy(context_); }

  void SetMessageConsumer(MessageConsumer consumer) {
    consumer_.reset(new MessageConsumer(std::move(consumer)));
    spirelContextSetMessageConsumer(context_, spirel_detail::Consume, consumer_.get());
  }

  spv_context& CContext() { return context_; }
  const spv_context& CContext() const { return context_; }

 private:
  spv_context context_;
  std::unique_ptr<MessageConsumer> consumer_;
};

// libspirv.h describes the setters of the four option classes. Copies share their settings.
class ValidatorOptions : public spirel_detail::Handle<spv_validator_options_t> {
 public:
  ValidatorOptions() : Handle(spvValidatorOptionsCreate(), spvValidatorOptionsDestroy) {}

  void SetUniversalLimit(spv_validator_limit which, uint32_t value) {
    spvValidatorOptionsSetUniversalLimit(*this, which, value);
  }
  void SetAllowLocalSizeId(bool on) { spvValidatorOptionsSetAllowLocalSizeId(*this, on); }
  void SetAllowOffsetTextureOperand(bool on) { spvValidatorOptionsSetAllowOffsetTextureOperand(*this, on); }
  void SetAllowVulkan32BitBitwise(bool on) { spvValidatorOptionsSetAllowVulkan32BitBitwise(*this, on); }
  void SetBeforeHlslLegalization(bool on) { spvValidatorOptionsSetBeforeHlslLegalization(*this, on); }
  void SetFriendlyNames(bool on) { spvValidatorOptionsSetFriendlyNames(*this, on); }
  void SetRelaxBlockLayout(bool on) { spvValidatorOptionsSetRelaxBlockLayout(*this, on); }
  void SetRelaxLogicalPointer(bool on) { spvValidatorOptionsSetRelaxLogicalPointer(*this, on); }
  void SetRelaxStructStore(bool on) { spvValidatorOptionsSetRelaxStoreStruct(*this, on); }
  void SetScalarBlockLayout(bool on) { spvValidatorOptionsSetScalarBlockLayout(*this, on); }
  void SetSkipBlockLayout(bool on) { spvValidatorOptionsSetSkipBlockLayout(*this, on); }
  void SetUniformBufferStandardLayout(bool on) { spvValidatorOptionsSetUniformBufferStandardLayout(*this, on); }
  void SetWorkgroupScalarBlockLayout(bool on) { spvValidatorOptionsSetWorkgroupScalarBlockLayout(*this, on); }
  void SetBufferDescriptorLayout(uint32_t size, uint32_t alignment) {
    spvValidatorOptionsSetBufferDescriptorLayout(*this, size, alignment);
  }
  void SetImageDescriptorLayout(uint32_t size, uint32_t alignment) {
    spvValidatorOptionsSetImageDescriptorLayout(*this, size, alignment);
  }
  void SetSamplerDescriptorLayout(uint32_t size, uint32_t alignment) {
    spvValidatorOptionsSetSamplerDescriptorLayout(*this, size, alignment);
  }
  void SetTensorDescriptorLayout(uint32_t size, uint32_t alignment) {
    spvValidatorOptionsSetTensorDescriptorLayout(*this, size, alignment);
  }
};

class OptimizerOptions : public spirel_detail::Handle<spv_optimizer_options_t> {
 public:
  OptimizerOptions() : Handle(spvOptimizerOptionsCreate(), spvOptimizerOptionsDestroy) {}

  void set_max_id_bound(uint32_t bound) { spvOptimizerOptionsSetMaxIdBound(*this, bound); }
  void set_preserve_bindings(bool on) { spvOptimizerOptionsSetPreserveBindings(*this, on); }
  void set_preserve_spec_constants(bool on) { spvOptimizerOptionsSetPreserveSpecConstants(*this, on); }
  void set_run_validator(bool on) { spvOptimizerOptionsSetRunValidator(*this, on); }
  void set_validator_options(const ValidatorOptions& rules) { spvOptimizerOptionsSetValidatorOptions(*this, rules); }
};

class ReducerOptions : public spirel_detail::Handle<spv_reducer_options_t> {
 public:
  ReducerOptions() : Handle(spvReducerOptionsCreate(), spvReducerOptionsDestroy) {}

  void set_fail_on_validation_error(bool on) { spvReducerOptionsSetFailOnValidationError(*this, on); }
  void set_step_limit(uint32_t steps) { spvReducerOptionsSetStepLimit(*this, steps); }
  void set_target_function(uint32_t id) { spvReducerOptionsSetTargetFunction(*this, id); }
};

class FuzzerOptions : public spirel_detail::Handle<spv_fuzzer_options_t> {
 public:
  FuzzerOptions() : Handle(spvFuzzerOptionsCreate(), spvFuzzerOptionsDestroy) {}

  void enable_all_passes() { spvFuzzerOptionsEnableAllPasses(*this); }
  void enable_fuzzer_pass_validation() { spvFuzzerOptionsEnableFuzzerPassValidation(*this); }
  void enable_replay_validation() { spvFuzzerOptionsEnableReplayValidation(*this); }
  void set_random_seed(uint32_t seed) { spvFuzzerOptionsSetRandomSeed(*this, seed); }
  void set_replay_range(int32_t range) { spvFuzzerOptionsSetReplayRange(*this, range); }
  void set_shrinker_step_limit(uint32_t steps) { spvFuzzerOptionsSetShrinkerStepLimit(*this, steps); }
};

// Each job returns whether it succeeded. If not, the consumer hears why, and the output is unchanged.
class SpirvTools {
 public:
  enum {
    kDefaultAssembleOption = SPV_TEXT_TO_BINARY_OPTION_NONE,
    kDefaultDisassembleOption = SPV_BINARY_TO_TEXT_OPTION_FRIENDLY_NAMES | SPV_BINARY_TO_TEXT_OPTION_NO_HEADER
  };

  explicit SpirvTools(spv_target_env env) : context_(env) {}

  // Whether the environment was a known one.
  bool IsValid() const { return context_.CContext() != nullptr; }
  void SetMessageConsumer(MessageConsumer consumer) { context_.SetMessageConsumer(std::move(consumer)); }

  bool Assemble(const char* text, size_t length, std::vector<uint32_t>* words,
                uint32_t options = kDefaultAssembleOption) const {
    spv_binary binary = nullptr;
    spv_result_t status = spvTextToBinaryWithOptions(context_.CContext(), text, length, options, &binary, nullptr);
    spirel_detail::Take(binary, words);
    return status == SPV_SUCCESS;
  }
  bool Assemble(const std::string& text, std::vector<uint32_t>* words,
                uint32_t options = kDefaultAssembleOption) const {
    return Assemble(text.data(), text.size(), words, options);
  }

  bool Disassemble(const uint32_t* words, size_t count, std::string* text,
                   uint32_t options = kDefaultDisassembleOption) const {
    spv_text listing = nullptr;
    spv_result_t status = spvBinaryToText(context_.CContext(), words, count, options, &listing, nullptr);
    std::unique_ptr<spv_text_t, void (*)(spv_text)> owner(listing, spvTextDestroy);
    if (listing) text->assign(listing->str, listing->length);
    return status == SPV_SUCCESS;
  }
  bool Disassemble(const std::vector<uint32_t>& words, std::string* text,
                   uint32_t options = kDefaultDisassembleOption) const {
    return Disassemble(words.data(), words.size(), text, options);
  }

  bool Validate(const uint32_t* words, size_t count, spv_validator_options options) const {
    spv_const_binary_t binary = {words, count};
    return spvValidateWithOptions(context_.CContext(), options, &binary, nullptr) == SPV_SUCCESS;
  }
  bool Validate(const uint32_t* words, size_t count) const { return Validate(words, count, nullptr); }
  bool Validate(const std::vector<uint32_t>& words) const { return Validate(words.data(), words.size()); }

  bool Parse(const std::vector<uint32_t>& words, const HeaderParser& on_header,
             const InstructionParser& on_instruction, spv_diagnostic* diagnostic = nullptr) {
    Parsers parsers = {on_header, on_instruction};
    return spvBinaryParse(context_.CContext(), &parsers, words.data(), words.size(),
                          on_header ? Parsers::Header : nullptr, on_instruction ? Parsers::Instruction : nullptr,
                          diagnostic) == SPV_SUCCESS;
  }

 private:
  struct Parsers {
    const HeaderParser& on_header;
    const InstructionParser& on_instruction;

    static spv_result_t Header(void* self, spv_endianness_t endianness, uint32_t magic, uint32_t version,
                               uint32_t generator, uint32_t bound, uint32_t reserved) {
      return static_cast<Parsers*>(self)->on_header(endianness, {magic, version, generator, bound, reserved});
    }
    static spv_result_t Instruction(void* self, const spv_parsed_instruction_t* instruction) {
      return static_cast<Parsers*>(self)->on_instruction(*instruction);
    }
  };

  Context context_;
};

}  // namespace spirel_abi
}  // namespace spvtools

#endif
