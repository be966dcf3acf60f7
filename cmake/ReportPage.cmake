# Builds the report's page into a target.
function(runvitals_embed_report_page target)
  set(folder "${PROJECT_SOURCE_DIR}/src/outputs/report/page")
  set(output "${CMAKE_CURRENT_BINARY_DIR}/report_page.cpp")
  set(embed "${PROJECT_SOURCE_DIR}/cmake/EmbedPage.cmake")
  file(GLOB parts CONFIGURE_DEPENDS "${folder}/*")
  add_custom_command(
    OUTPUT "${output}"
    COMMAND "${CMAKE_COMMAND}" "-DPAGE=${folder}/index.html" "-DOUTPUT=${output}" -P "${embed}"
    DEPENDS ${parts} "${embed}"
    VERBATIM)
  target_sources(${target} PRIVATE "${output}")
endfunction()
