# Running Cargo for the system that CMake builds for.

find_program(SPIREL_CARGO cargo HINTS "$ENV{CARGO_HOME}/bin" "$ENV{HOME}/.cargo/bin" "$ENV{USERPROFILE}/.cargo/bin"
  NO_CMAKE_FIND_ROOT_PATH DOC "Cargo, of Rust 1.95 or later")
if(NOT SPIREL_CARGO)
  message(FATAL_ERROR "spirel needs Rust 1.95 or later. Install it, or set SPIREL_CARGO to the path of cargo.")
endif()
set(SPIREL_CARGO_PROFILE release CACHE STRING "Cargo's profile, whatever CMake's configuration")
set(SPIREL_CARGO_TARGET_DIR "${PROJECT_BINARY_DIR}/cargo" CACHE PATH "Where Cargo builds")

# Rust's name for the system, where that may differ from Cargo's default.
function(spirel_guess_rust_target result)
  set(processor "${CMAKE_SYSTEM_PROCESSOR}")
  if(APPLE AND CMAKE_OSX_ARCHITECTURES)
    set(processor "${CMAKE_OSX_ARCHITECTURES}")
  elseif(MSVC)
    set(processor "${CMAKE_C_COMPILER_ARCHITECTURE_ID}")
  elseif(NOT CMAKE_CROSSCOMPILING AND NOT WIN32)
    set(${result} "" PARENT_SCOPE)
    return()
  endif()
  string(TOLOWER "${processor}" processor)
  string(REGEX REPLACE "^(amd64|x64)$" x86_64 processor "${processor}")
  string(REGEX REPLACE "^arm64$" aarch64 processor "${processor}")
  string(REGEX REPLACE "^x86$" i686 processor "${processor}")
  if(MINGW)
    set(system pc-windows-gnu)
  elseif(WIN32)
    set(system pc-windows-msvc)
  elseif(CMAKE_SYSTEM_NAME STREQUAL Darwin)
    set(system apple-darwin)
  elseif(CMAKE_SYSTEM_NAME STREQUAL Linux)
    set(system unknown-linux-gnu)
  elseif(ANDROID)
    set(system linux-android)
  else()
    set(system "")
  endif()
  if(NOT system OR NOT processor MATCHES "^(x86_64|aarch64|i686)$")
    message(FATAL_ERROR "Set SPIREL_RUST_TARGET to Rust's name for ${CMAKE_SYSTEM_NAME} on ${processor}.")
  endif()
  set(${result} ${processor}-${system} PARENT_SCOPE)
endfunction()

if(NOT DEFINED SPIREL_RUST_TARGET)
  spirel_guess_rust_target(guess)
  set(SPIREL_RUST_TARGET "${guess}" CACHE STRING "Rust's name for the system, or nothing for Cargo's default")
endif()

# A target that builds a package, and copies its FILES into a folder when they have changed. Each of
# the ALIASES is another name there for the first file.
function(spirel_cargo_target name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "ALL" "PACKAGE;INTO" "FILES;ALIASES")
  string(REGEX REPLACE "^dev$" debug folder "${SPIREL_CARGO_PROFILE}")
  set(flags --locked --package ${arg_PACKAGE} --profile ${SPIREL_CARGO_PROFILE} --target-dir "${SPIREL_CARGO_TARGET_DIR}")
  if(SPIREL_RUST_TARGET)
    list(APPEND flags --target ${SPIREL_RUST_TARGET})
    set(folder "${SPIREL_RUST_TARGET}/${folder}")
    if(CMAKE_CROSSCOMPILING AND NOT MSVC)
      list(APPEND flags --config "target.${SPIREL_RUST_TARGET}.linker='${CMAKE_C_COMPILER}'")
    endif()
  endif()
  list(TRANSFORM arg_FILES PREPEND "${SPIREL_CARGO_TARGET_DIR}/${folder}/" OUTPUT_VARIABLE built)
  set(results ${arg_FILES} ${arg_ALIASES})
  list(TRANSFORM results PREPEND "${arg_INTO}/")

  list(GET arg_FILES 0 first)
  set(link create_symlink)
  if(WIN32 OR CMAKE_HOST_WIN32)
    set(link copy_if_different)
  endif()
  set(make_aliases "")
  foreach(alias ${arg_ALIASES})
    list(APPEND make_aliases COMMAND "${CMAKE_COMMAND}" -E chdir "${arg_INTO}" "${CMAKE_COMMAND}" -E ${link} ${first} ${alias})
  endforeach()

  set(all "")
  if(arg_ALL)
    set(all ALL)
  endif()
  add_custom_target(${name} ${all}
    COMMAND "${SPIREL_CARGO}" build ${flags}
    COMMAND "${CMAKE_COMMAND}" -E make_directory "${arg_INTO}"
    COMMAND "${CMAKE_COMMAND}" -E copy_if_different ${built} "${arg_INTO}"
    ${make_aliases}
    BYPRODUCTS ${results}
    WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
    USES_TERMINAL VERBATIM)
endfunction()
