# Builds spirel with Cargo, under the names of SPIRV-Tools' targets. docs/cmake.md is the manual.
cmake_minimum_required(VERSION 3.21)
# Projects that vendor SPIRV-Tools read spirv-tools_SOURCE_DIR and spirv-tools_BINARY_DIR.
project(spirv-tools VERSION 2026.4 LANGUAGES C)

option(SPIRV_SKIP_EXECUTABLES "Build no command unless a target needs it" OFF)
option(SKIP_SPIRV_TOOLS_INSTALL "Install nothing of spirel" OFF)
option(SPIRV_TOOLS_BUILD_STATIC "Link the static library even if BUILD_SHARED_LIBS is set" ON)

include(cmake/cargo.cmake)
include(cmake/spirel-targets.cmake)
include(cmake/spirel-optimize.cmake)
include(cmake/shaderc.cmake)

set(libraries "${PROJECT_BINARY_DIR}/lib")
set(tools "${PROJECT_BINARY_DIR}/tools")
set(command "spirel${CMAKE_EXECUTABLE_SUFFIX}")

spirel_library_files(prefixed spirel_prefixed)
spirel_cargo_target(spirel-library PACKAGE spirel-capi-prefixed INTO "${libraries}" FILES ${prefixed_FILES} ALL)

if(NOT SPIRV_SKIP_EXECUTABLES)
  set(by_default ALL)
else()
  set(by_default "")
endif()
list(TRANSFORM SPIREL_TOOLS APPEND "${CMAKE_EXECUTABLE_SUFFIX}" OUTPUT_VARIABLE shims)
spirel_cargo_target(spirel-command PACKAGE spirel INTO "${tools}" FILES ${command} ALIASES ${shims} ${by_default})

if(SPIRV_TOOLS_BUILD_STATIC OR NOT BUILD_SHARED_LIBS)
  set(linkage STATIC)
else()
  set(linkage SHARED)
endif()
spirel_import_libraries(GLOBAL LINKAGE ${linkage} INCLUDE "${PROJECT_SOURCE_DIR}/include" LIB "${libraries}"
  BIN "${libraries}" BUILT_BY spirel-library)
spirel_import_tools(GLOBAL BIN "${tools}" BUILT_BY spirel-command)

if(NOT SKIP_SPIRV_TOOLS_INSTALL)
  include(cmake/install.cmake)
endif()
