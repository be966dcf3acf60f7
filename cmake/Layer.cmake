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
  target_include_directories(${target} PUBLIC "${include_dir}")
  target_link_libraries(${target} PUBLIC ${layer_USES} PRIVATE ${layer_PRIVATE})
endfunction()
