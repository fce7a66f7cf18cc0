/* What spirel adds to libspirv.h. The C++ headers are built on it, and C can use it too. */

#ifndef INCLUDE_SPIRV_TOOLS_SPIREL_H_
#define INCLUDE_SPIRV_TOOLS_SPIREL_H_

#include "libspirv.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A message consumer with data of its own. Null turns messages off. */
typedef void (*spirel_message_fn)(void* user_data, spv_message_level_t level, const char* source,
                                  const spv_position_t* position, const char* message);
void spirelContextSetMessageConsumer(spv_context context, spirel_message_fn consumer, void* user_data);
void spirelOptimizerSetMessageConsumer(spv_optimizer_t* optimizer, spirel_message_fn consumer, void* user_data);

/* Settings for all of an optimizer's passes. An unknown environment changes nothing. */
void spirelOptimizerSetTargetEnv(spv_optimizer_t* optimizer, spv_target_env env);
void spirelOptimizerSetValidateAfterAll(spv_optimizer_t* optimizer, bool on);
void spirelOptimizerPreserveInterface(spv_optimizer_t* optimizer);
/* Lets outputs that no code uses go. The next stage must not declare them. */
void spirelOptimizerRemoveUnusedOutputs(spv_optimizer_t* optimizer);

/* --print-all and --time-report. The text has no terminator. Null turns them off. */
typedef void (*spirel_write_fn)(void* user_data, const char* text, size_t length);
void spirelOptimizerSetPrintAll(spv_optimizer_t* optimizer, spirel_write_fn write, void* user_data);
void spirelOptimizerSetTimeReport(spv_optimizer_t* optimizer, spirel_write_fn write, void* user_data);

/* The name of a pass, which lasts as long as the optimizer, or null past the last. */
const char* spirelOptimizerPassName(spv_optimizer_t* optimizer, size_t index);

/* Adds a pass that gives the specialization constants with these SpecIds these bits as defaults. */
void spirelOptimizerRegisterSpecDefaults(spv_optimizer_t* optimizer, const uint32_t* ids, const uint64_t* bits,
                                         size_t count);

/* Adds --analyze-live-input. Each run inserts its results into the caller's two sets. */
typedef void (*spirel_set_insert_fn)(void* set, uint32_t value);
void spirelOptimizerRegisterLiveInputAnalysis(spv_optimizer_t* optimizer, spirel_set_insert_fn insert,
                                              void* locations, void* built_ins);

/* Adds --eliminate-dead-output-stores. Each run reads the caller's two sets, through a function that
 * returns the size of one, and copies its values if there is room for all. */
typedef size_t (*spirel_set_export_fn)(void* set, uint32_t* values, size_t room);
void spirelOptimizerRegisterDeadOutputStores(spv_optimizer_t* optimizer, spirel_set_export_fn read, void* locations,
                                             void* built_ins);

typedef struct spirel_link_input_t {
  const uint32_t* words;
  size_t word_count;
  const char* name; /* For messages and tables of variants. May be null. */
} spirel_link_input_t;

/* The flags of `spirel link`. All zeros are its defaults. */
typedef struct spirel_link_options_t {
  bool create_library;
  bool verify_ids;
  bool allow_partial_linkage;
  bool use_highest_version;
  bool allow_pointer_mismatch;
  bool fnvar_capabilities;
  const char* fnvar_targets; /* The contents of the two tables, not their paths. */
  const char* fnvar_architectures;
} spirel_link_options_t;

/* Errors go to the context's consumer. The options may be null. */
spv_result_t spirelLink(spv_const_context context, const spirel_link_input_t* inputs, size_t count,
                        const spirel_link_options_t* options, spv_binary* linked);

#ifdef __cplusplus
}
#endif

#endif
