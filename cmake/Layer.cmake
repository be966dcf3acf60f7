# Without optimisation, a third of clang's time would go on reading these again for each folder.
if(RUNVITALS_SANITIZED)
  file(CONFIGURE OUTPUT common_headers.cpp CONTENT "")
  add_library(rv_common_headers OBJECT "${PROJECT_BINARY_DIR}/common_headers.cpp")
  set_target_properties(rv_common_headers PROPERTIES POSITION_INDEPENDENT_CODE OFF)
  target_link_libraries(rv_common_headers PRIVATE dep::fmt)
  target_precompile_headers(rv_common_headers PRIVATE <algorithm> <atomic> <chrono> <cmath>
                            <filesystem> <fmt/core.h> <functional> <map> <memory> <optional> <random>
                            <set> <span> <sstream> <string> <unordered_map> <variant> <vector>)
endif()

# Compiles the sources of each folder as one file, which makes the build and clang-tidy several times
# faster. In return, a name in an unnamed namespace must be unique within its folder.
function(runvitals_compile_by_folder target)
  if(TARGET rv_common_headers)
    target_precompile_headers(${target} REUSE_FROM rv_common_headers)
    # Programs would otherwise be compiled with other flags than libraries.
    set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE OFF)
  endif()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${RUNVITALS_UNITY} UNITY_BUILD_MODE GROUP)
  foreach(source IN LISTS ARGN)
    get_filename_component(folder "${source}" DIRECTORY)
    get_filename_component(folder "${folder}" NAME)
    set_source_files_properties("${source}" PROPERTIES UNITY_GROUP "${folder}")
  endforeach()
endfunction()

# runvitals_layer(probes/linux USES rv_model) makes the static library rv_probes_linux from the
# sources in src/probes/linux. Its headers are reached through an include folder that holds a link
# to that folder alone, so including a layer that is not under USES fails to compile.
function(runvitals_layer folder)
  cmake_parse_arguments(PARSE_ARGV 1 layer "" "" "USES;PRIVATE")
  string(REPLACE "/" "_" target "rv_${folder}")
  set(source_dir "${PROJECT_SOURCE_DIR}/src/${folder}")
  set(include_dir "${PROJECT_BINARY_DIR}/layers/${target}")

  get_filename_component(link_parent "${include_dir}/${folder}" DIRECTORY)
  file(MAKE_DIRECTORY "${link_parent}")
  file(CREATE_LINK "${source_dir}" "${include_dir}/${folder}" SYMBOLIC)

  file(GLOB_RECURSE sources CONFIGURE_DEPENDS "${source_dir}/*.cpp")
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  add_library(${target} STATIC ${sources})
  runvitals_compile_by_folder(${target} ${sources})
  target_include_directories(${target} PUBLIC "${include_dir}")
  target_link_libraries(${target} PUBLIC ${layer_USES} PRIVATE ${layer_PRIVATE})
endfunction()
