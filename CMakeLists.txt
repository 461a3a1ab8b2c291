# Builds Cellfold with cargo, for FetchContent and add_subdirectory. It writes nothing in the source folder.
cmake_minimum_required(VERSION 3.21)
execute_process(COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/packaging/version"
                OUTPUT_VARIABLE version OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
project(cellfold VERSION ${version} LANGUAGES C)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS Cargo.toml)

find_program(CELLFOLD_CARGO cargo PATHS ENV HOME PATH_SUFFIXES .cargo/bin DOC "Rust's cargo")
if(NOT CELLFOLD_CARGO)
  message(FATAL_ERROR "Building Cellfold needs cargo. Install Rust, or use find_package with a tarball from `make dist`")
endif()

set(nvcc "$ENV{NVCC}")
if(NOT nvcc AND CMAKE_CUDA_COMPILER_ID STREQUAL "NVIDIA")
  set(nvcc "${CMAKE_CUDA_COMPILER}")
endif()
set(CELLFOLD_NVCC "${nvcc}" CACHE STRING "The nvcc for Cellfold's kernels; empty for the one on PATH, none for no GPU")
set(CELLFOLD_CUDA_ARCHS "$ENV{CELLFOLD_CUDA_ARCHS}" CACHE STRING "The cards that get machine code, such as 86;89")
set(CELLFOLD_CARGO_TARGET_DIR "${PROJECT_BINARY_DIR}/target" CACHE PATH "Where cargo builds; build trees may share it")
option(CELLFOLD_INSTALL "Install Cellfold's libraries, headers and packages" ${PROJECT_IS_TOP_LEVEL})

set(raw "${CELLFOLD_CARGO_TARGET_DIR}/release/libcellfold.a")
set(libraries "${PROJECT_BINARY_DIR}/lib")
# MAKEFLAGS names a job server that cargo could not reach.
set(environment --unset=MAKEFLAGS --unset=NVCC --unset=CELLFOLD_CUDA_ARCHS)
if(CELLFOLD_NVCC)
  list(APPEND environment "NVCC=${CELLFOLD_NVCC}")
endif()
if(CELLFOLD_CUDA_ARCHS)
  string(REPLACE ";" " " archs "${CELLFOLD_CUDA_ARCHS}")
  list(APPEND environment "CELLFOLD_CUDA_ARCHS=${archs}")
endif()

# Cargo knows what is stale, so it runs every time.
add_custom_target(cellfold_cargo
  COMMAND "${CMAKE_COMMAND}" -E env ${environment}
          "${CELLFOLD_CARGO}" build --release --locked --target-dir "${CELLFOLD_CARGO_TARGET_DIR}"
  WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}" BYPRODUCTS "${raw}" USES_TERMINAL VERBATIM)
add_custom_command(OUTPUT "${libraries}/libcellfold.a" "${libraries}/libcellfold.so"
  COMMAND "${CMAKE_COMMAND}" -E env "CC=${CMAKE_C_COMPILER}" "${PROJECT_SOURCE_DIR}/packaging/seal" "${raw}" "${libraries}"
  DEPENDS cellfold_cargo "${raw}" packaging/seal COMMENT "Sealing libcellfold" VERBATIM)
add_custom_target(cellfold_libraries ALL DEPENDS "${libraries}/libcellfold.a" "${libraries}/libcellfold.so")

include(packaging/cellfold-targets.cmake)
_cellfold_add_targets("${libraries}" "${PROJECT_SOURCE_DIR}/include" "${PROJECT_SOURCE_DIR}/bindings/fortran"
                      ${PROJECT_VERSION_MAJOR})
add_dependencies(cellfold::cellfold cellfold_libraries)
add_dependencies(cellfold::shared cellfold_libraries)

if(CELLFOLD_INSTALL)
  include(GNUInstallDirs)
  install(CODE "execute_process(COMMAND [[${PROJECT_SOURCE_DIR}/packaging/install]] [[${libraries}]]
                \"\${CMAKE_INSTALL_PREFIX}\" [[${CMAKE_INSTALL_LIBDIR}]] COMMAND_ERROR_IS_FATAL ANY)")
endif()
