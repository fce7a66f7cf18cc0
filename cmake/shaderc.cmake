# shaderc gathers the objects of all that it links into one archive, shaderc_combined. Cargo gives us no objects.

function(spirel_join_shaderc_combined)
  if(NOT TARGET shaderc_combined)
    return()
  endif()
  get_target_property(archive spirel::static IMPORTED_LOCATION)
  get_target_property(system_libraries spirel::static INTERFACE_LINK_LIBRARIES)
  target_link_libraries(shaderc_combined INTERFACE ${system_libraries})
  if(MSVC)
    add_dependencies(shaderc_combined spirel-library)
    set_property(TARGET shaderc_combined APPEND PROPERTY STATIC_LIBRARY_OPTIONS "${archive}")
    return()
  endif()
  set(object "${CMAKE_CURRENT_BINARY_DIR}/spirel${CMAKE_C_OUTPUT_EXTENSION}")
  set(whole --whole-archive)
  # Joined, the bitcode in Rust's objects is no longer bitcode, and stops an ar that has LLVM's plug-in.
  set(drop_bitcode COMMAND "${CMAKE_OBJCOPY}" --remove-section=.llvmbc --remove-section=.llvmcmd "${object}")
  if(APPLE)
    set(whole -force_load)
    set(drop_bitcode "")
  endif()
  add_custom_command(OUTPUT "${object}" COMMAND "${CMAKE_LINKER}" -r ${whole} "${archive}" -o "${object}"
    ${drop_bitcode}
    DEPENDS spirel-library "${archive}" VERBATIM)
  add_custom_target(spirel-object DEPENDS "${object}")
  add_dependencies(shaderc_combined spirel-object)
  set_source_files_properties("${object}" TARGET_DIRECTORY shaderc_combined PROPERTIES GENERATED ON)
  target_sources(shaderc_combined PRIVATE "${object}")
endfunction()

cmake_language(DEFER DIRECTORY "${CMAKE_SOURCE_DIR}" CALL spirel_join_shaderc_combined)
