# A client written for SPIRV-Tools. It vendors the folder VENDORED if that is set, and else finds an installed one.
cmake_minimum_required(VERSION 3.21)
project(client C CXX)
enable_testing()
find_package(Threads REQUIRED)

if(VENDORED)
  include(FetchContent)
  FetchContent_Declare(spirv-tools SOURCE_DIR "${VENDORED}")
  FetchContent_MakeAvailable(spirv-tools)
else()
  find_package(SPIRV-Tools-opt REQUIRED)
  find_package(SPIRV-Tools-tools REQUIRED)
endif()

function(client name source)
  add_executable(${name} ${source})
  target_link_libraries(${name} ${ARGN} Threads::Threads)
  add_test(NAME ${name} COMMAND ${name})
endfunction()
# It tests a small stack through POSIX threads.
if(NOT MSVC)
  client(c interface.c SPIRV-Tools-static)
endif()
client(cpp interface.cpp SPIRV-Tools-opt SPIRV-Tools-link)

# GLSLANG is a prefix with a shared glslang and the real SPIRV-Tools. Its headers must come after ours.
if(GLSLANG)
  set(glslang "${GLSLANG}/lib/libglslang.so" "${GLSLANG}/lib/libglslang-default-resource-limits.so" ${CMAKE_DL_LIBS})
  client(glslang_first beside_glslang.cpp ${glslang} SPIRV-Tools-opt)
  client(glslang_last beside_glslang.cpp SPIRV-Tools-opt ${glslang})
  set_source_files_properties(beside_glslang.cpp PROPERTIES COMPILE_OPTIONS "-idirafter;${GLSLANG}/include")
endif()

configure_file(../../../examples/lighting.spvasm shaders/lighting.spvasm COPYONLY)
spirel_optimize(small SOURCES "${CMAKE_CURRENT_BINARY_DIR}/shaders/lighting.spvasm" FLAGS -Os --strip-debug
  TARGET_ENV vulkan1.3 OUTPUT_VARIABLE optimized)
add_custom_command(OUTPUT lighting.txt COMMAND spirv-dis ${optimized} -o lighting.txt DEPENDS ${optimized})
add_custom_target(listing ALL DEPENDS lighting.txt)
add_dependencies(listing small)
add_test(NAME optimized_is_valid COMMAND spirv-val --target-env vulkan1.3 ${optimized})
