# The targets, which are the same for find_package and for a build from source. They need no language to be enabled.
function(_cellfold_add_targets libraries headers fortran major)
  if(NOT TARGET cellfold::cellfold)
    add_library(cellfold::cellfold STATIC IMPORTED GLOBAL)
    set_target_properties(cellfold::cellfold PROPERTIES
      IMPORTED_LOCATION "${libraries}/libcellfold.a"
      INTERFACE_INCLUDE_DIRECTORIES "${headers}"
      INTERFACE_LINK_LIBRARIES "m;pthread;dl")

    add_library(cellfold::shared SHARED IMPORTED GLOBAL)
    set_target_properties(cellfold::shared PROPERTIES
      IMPORTED_LOCATION "${libraries}/libcellfold.so"
      IMPORTED_SONAME "libcellfold.so.${major}"
      INTERFACE_INCLUDE_DIRECTORIES "${headers}")
  endif()

  # A .mod file suits one compiler only, so the user's own compiles the module.
  if(CMAKE_Fortran_COMPILER_LOADED AND NOT TARGET cellfold::fortran)
    set(modules "${CMAKE_CURRENT_BINARY_DIR}/cellfold-modules")
    file(MAKE_DIRECTORY "${modules}")
    add_library(cellfold_fortran STATIC EXCLUDE_FROM_ALL "${fortran}/cellfold.f90")
    set_target_properties(cellfold_fortran PROPERTIES
      Fortran_FORMAT FREE Fortran_MODULE_DIRECTORY "${modules}" POSITION_INDEPENDENT_CODE ON)
    target_include_directories(cellfold_fortran PUBLIC "${modules}" PRIVATE "${fortran}")
    target_link_libraries(cellfold_fortran PUBLIC cellfold::cellfold)
    add_library(cellfold::fortran ALIAS cellfold_fortran)
  endif()
endfunction()
