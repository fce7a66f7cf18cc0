// The linker for C++11, under SPIRV-Tools' names.

#ifndef INCLUDE_SPIRV_TOOLS_LINKER_HPP_
#define INCLUDE_SPIRV_TOOLS_LINKER_HPP_

#include <cstdint>

#include "libspirv.hpp"

namespace spvtools {
inline namespace spirel_abi {

// The flags of `spirel link`, whose manual describes them.
class LinkerOptions {
 public:
  bool GetAllowPartialLinkage() const { return flags_.allow_partial_linkage; }
  void SetAllowPartialLinkage(bool on) { flags_.allow_partial_linkage = on; }
  bool GetAllowPtrTypeMismatch() const { return flags_.allow_pointer_mismatch; }
  void SetAllowPtrTypeMismatch(bool on) { flags_.allow_pointer_mismatch = on; }
  bool GetCreateLibrary() const { return flags_.create_library; }
  void SetCreateLibrary(bool on) { flags_.create_library = on; }
  bool GetUseHighestVersion() const { return flags_.use_highest_version; }
  void SetUseHighestVersion(bool on) { flags_.use_highest_version = on; }
  bool GetVerifyIds() const { return flags_.verify_ids; }
  void SetVerifyIds(bool on) { flags_.verify_ids = on; }
  bool GetHasFnVarCapabilities() const { return flags_.fnvar_capabilities; }
  void SetHasFnVarCapabilities(bool on) { flags_.fnvar_capabilities = on; }

  // The contents of the tables of function variants.
  std::string GetFnVarTargetsCsv() const { return targets_; }
  void SetFnVarTargetsCsv(std::string table) { targets_ = std::move(table); }
  std::string GetFnVarArchitecturesCsv() const { return architectures_; }
  void SetFnVarArchitecturesCsv(std::string table) { architectures_ = std::move(table); }

  // What messages and those tables call the inputs.
  std::vector<std::string> GetInFiles() const { return names_; }
  void SetInFiles(std::vector<std::string> names) { names_ = std::move(names); }

  // spirel's own: the options for spirelLink, which point into this object.
  spirel_link_options_t COptions() const {
    spirel_link_options_t options = flags_;
    options.fnvar_targets = targets_.c_str();
    options.fnvar_architectures = architectures_.c_str();
    return options;
  }

 private:
  spirel_link_options_t flags_ = {};
  std::string targets_, architectures_;
  std::vector<std::string> names_;
};

// Links modules into one. On failure the context's consumer hears why, and the output is empty.
inline spv_result_t Link(const Context& context, const uint32_t* const* modules, const size_t* word_counts,
                         size_t count, std::vector<uint32_t>* linked, const LinkerOptions& options = LinkerOptions()) {
  const std::vector<std::string> names = options.GetInFiles();
  std::vector<spirel_link_input_t> inputs;
  for (size_t i = 0; i < count; i++) {
    inputs.push_back({modules[i], word_counts[i], i < names.size() ? names[i].c_str() : nullptr});
  }
  const spirel_link_options_t flags = options.COptions();
  spv_binary binary = nullptr;
  spv_result_t status = spirelLink(context.CContext(), inputs.data(), count, &flags, &binary);
  linked->clear();
  spirel_detail::Take(binary, linked);
  return status;
}

inline spv_result_t Link(const Context& context, const std::vector<std::vector<uint32_t>>& modules,
                         std::vector<uint32_t>* linked, const LinkerOptions& options = LinkerOptions()) {
  std::vector<const uint32_t*> starts;
  std::vector<size_t> word_counts;
  for (const std::vector<uint32_t>& words : modules) {
    starts.push_back(words.data());
    word_counts.push_back(words.size());
  }
  return Link(context, starts.data(), word_counts.data(), modules.size(), linked, options);
}

}  // namespace spirel_abi
}  // namespace spvtools

#endif
