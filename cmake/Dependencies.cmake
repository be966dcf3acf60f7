# Libraries come from the system's packages. One that is missing is unpacked into the build folder,
# which needs no root.

set(unpacked "${PROJECT_BINARY_DIR}/unpacked")
set(unpacked_headers "${unpacked}/usr/include"
                     "${unpacked}/usr/include/${CMAKE_LIBRARY_ARCHITECTURE}")

# Sets <name>_INCLUDE_DIR to the folder that holds `header`, and defines the target dep::<name>.
function(runvitals_headers name header debian_package conda_package)
  find_path(${name}_INCLUDE_DIR "${header}" PATHS ${unpacked_headers})
  if(NOT ${name}_INCLUDE_DIR)
    message(STATUS "Unpacking ${debian_package} into ${unpacked}")
    execute_process(COMMAND "${PROJECT_SOURCE_DIR}/scripts/unpack-debs" "${unpacked}"
                            ${debian_package})
    find_path(${name}_INCLUDE_DIR "${header}" PATHS ${unpacked_headers})
  endif()
  if(NOT ${name}_INCLUDE_DIR)
    message(FATAL_ERROR "${header} was not found. Install it and build again:\n"
                        "  sudo apt-get install ${debian_package}\n"
                        "or, in a conda environment:\n"
                        "  conda install -c conda-forge ${conda_package}")
  endif()
  set(${name}_PACKAGES ${debian_package} ${conda_package} PARENT_SCOPE)
  add_library(dep::${name} INTERFACE IMPORTED)
  target_include_directories(dep::${name} INTERFACE "${${name}_INCLUDE_DIR}")
endfunction()

if(DEFINED ENV{CONDA_PREFIX})
  list(APPEND CMAKE_SYSTEM_PREFIX_PATH "$ENV{CONDA_PREFIX}")
endif()

runvitals_headers(cli11 CLI/CLI.hpp libcli11-dev cli11)
runvitals_headers(fmt fmt/format.h libfmt-dev fmt)
runvitals_headers(json nlohmann/json.hpp nlohmann-json3-dev nlohmann_json)
runvitals_headers(protozero protozero/pbf_reader.hpp libprotozero-dev protozero)
runvitals_headers(zlib zlib.h zlib1g-dev zlib)
# These two are not linked: the follower loads them when an option needs them.
runvitals_headers(curl curl/curl.h libcurl4-openssl-dev libcurl)
runvitals_headers(microhttpd microhttpd.h libmicrohttpd-dev libmicrohttpd)

# The run-time name is on every Linux system, with or without the development package.
find_library(zlib_LIBRARY NAMES z libz.so.1 REQUIRED)
target_link_libraries(dep::zlib INTERFACE "${zlib_LIBRARY}")

find_package(Threads REQUIRED)
