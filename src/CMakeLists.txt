runvitals_layer(model USES dep::fmt)
runvitals_layer(os USES rv_model PRIVATE Threads::Threads)
runvitals_layer(store USES rv_os dep::protozero PRIVATE dep::zlib Threads::Threads)
runvitals_layer(channel USES rv_os)

file(GLOB probes CONFIGURE_DEPENDS "probes/*/CMakeLists.txt")
foreach(probe IN LISTS probes)
  get_filename_component(probe "${probe}" DIRECTORY)
  add_subdirectory("${probe}")
endforeach()

runvitals_layer(recorder USES rv_store rv_channel rv_probes_linux rv_probes_native rv_probes_nvidia
                rv_probes_python)
file(GLOB hooks CONFIGURE_DEPENDS "recorder/hooks/*.py" "../python/runvitals/_torch.py"
     "../python/runvitals/_signals.py")
runvitals_embed_files(rv_recorder hook_files ${hooks})
add_subdirectory(shim)
runvitals_embed_files(rv_recorder allocation_files $<TARGET_FILE:runvitals_allocations>)
runvitals_layer(analysis USES rv_store)
runvitals_layer(outputs USES rv_analysis
                PRIVATE dep::json dep::zlib dep::curl dep::microhttpd Threads::Threads ${CMAKE_DL_LIBS})
runvitals_embed_report_page(rv_outputs)
runvitals_layer(cli USES rv_recorder rv_outputs PRIVATE dep::cli11)
runvitals_embed_completions(rv_cli)

add_executable(runvitals cli/main.cpp)
target_link_libraries(runvitals PRIVATE rv_cli)
# With its own C++ library it starts sooner, and works whatever LD_LIBRARY_PATH a job brings.
target_link_options(runvitals PRIVATE -static-libstdc++ -static-libgcc)

if(SKBUILD)
  install(TARGETS runvitals DESTINATION "${SKBUILD_SCRIPTS_DIR}")
else()
  install(TARGETS runvitals)
endif()

add_subdirectory(library)
