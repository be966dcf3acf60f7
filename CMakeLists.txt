cmake_minimum_required(VERSION 3.22)
file(STRINGS src/model/version.hpp version REGEX "kVersion")
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" version "${version}")
project(runvitals VERSION ${version} LANGUAGES C CXX)

if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  message(FATAL_ERROR "runvitals reads Linux's /proc and builds only for Linux.")
endif()

option(RUNVITALS_TESTS "Build the tests and benchmarks" OFF)
option(RUNVITALS_STRICT "Treat warnings as errors" ${RUNVITALS_TESTS})

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")

add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers -ffunction-sections)
add_link_options(LINKER:--gc-sections LINKER:--as-needed)
if(RUNVITALS_STRICT)
  # gcc 12's -Wrestrict misfires inside std::string, and -Wmaybe-uninitialized inside std::optional.
  add_compile_options(-Werror $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict>
                      $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
endif()

include(GNUInstallDirs)
include(cmake/Dependencies.cmake)
include(cmake/Layer.cmake)
add_subdirectory(src)

if(RUNVITALS_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
