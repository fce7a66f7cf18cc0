# Defines spirel::spirel, spirel::static, and the targets that clients of SPIRV-Tools link.
if(TARGET spirel::spirel)
  return()
endif()
get_filename_component(_spirel_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)

add_library(spirel::spirel SHARED IMPORTED)
set_target_properties(spirel::spirel PROPERTIES
  IMPORTED_LOCATION "${_spirel_prefix}/lib/libspirel${CMAKE_SHARED_LIBRARY_SUFFIX}"
  INTERFACE_INCLUDE_DIRECTORIES "${_spirel_prefix}/include")

add_library(spirel::static STATIC IMPORTED)
set_target_properties(spirel::static PROPERTIES
  IMPORTED_LOCATION "${_spirel_prefix}/lib/libspirel.a"
  INTERFACE_INCLUDE_DIRECTORIES "${_spirel_prefix}/include"
  INTERFACE_LINK_LIBRARIES "pthread;m;${CMAKE_DL_LIBS}")

foreach(_spirel_name SPIRV-Tools SPIRV-Tools-shared SPIRV-Tools-opt SPIRV-Tools-link SPIRV-Tools-static)
  if(NOT TARGET ${_spirel_name})
    add_library(${_spirel_name} INTERFACE IMPORTED)
    if(SPIREL_STATIC AND NOT _spirel_name MATCHES shared)
      set_target_properties(${_spirel_name} PROPERTIES INTERFACE_LINK_LIBRARIES spirel::static)
    else()
      set_target_properties(${_spirel_name} PROPERTIES INTERFACE_LINK_LIBRARIES spirel::spirel)
    endif()
  endif()
endforeach()
unset(_spirel_prefix)
