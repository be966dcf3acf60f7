runvitals_layer(model USES dep::fmt)
runvitals_layer(os USES rv_model)
runvitals_layer(store USES rv_os dep::protozero PRIVATE dep::zlib Threads::Threads)

file(GLOB probes CONFIGURE_DEPENDS "probes/*/CMakeLists.txt")
foreach(probe IN LISTS probes)
  get_filename_component(probe "${probe}" DIRECTORY)
  add_subdirectory("${probe}")
endforeach()
