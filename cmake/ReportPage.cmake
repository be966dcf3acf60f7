# Finds dygraphs, as Dependencies.cmake finds headers, and builds the report's page into a target.

set(RUNVITALS_DYGRAPHS "" CACHE PATH
    "The folder of dygraphs 2.2 or later as npm packs it, for systems without libjs-dygraphs")

macro(runvitals_find_dygraphs)
  if(RUNVITALS_DYGRAPHS)
    set(script_folders "${RUNVITALS_DYGRAPHS}/dist" "${RUNVITALS_DYGRAPHS}")
    set(license_folders "${RUNVITALS_DYGRAPHS}" "${RUNVITALS_DYGRAPHS}/..")
  else()
    set(script_folders /usr/share/javascript/dygraphs "${unpacked}/usr/share/javascript/dygraphs")
    set(license_folders /usr/share/doc/libjs-dygraphs "${unpacked}/usr/share/doc/libjs-dygraphs")
  endif()
  find_file(dygraphs_script dygraph.min.js PATHS ${script_folders} NO_DEFAULT_PATH NO_CACHE)
  find_file(dygraphs_license NAMES LICENSE.txt copyright PATHS ${license_folders}
            NO_DEFAULT_PATH NO_CACHE)
endmacro()

runvitals_find_dygraphs()
if(NOT (dygraphs_script AND dygraphs_license) AND NOT RUNVITALS_DYGRAPHS)
  message(STATUS "Unpacking libjs-dygraphs into ${unpacked}")
  execute_process(COMMAND "${PROJECT_SOURCE_DIR}/scripts/unpack-debs" "${unpacked}" libjs-dygraphs)
  runvitals_find_dygraphs()
endif()
if(NOT (dygraphs_script AND dygraphs_license))
  list(JOIN script_folders " or " searched)
  message(FATAL_ERROR "dygraph.min.js and its licence were not found in ${searched}. "
                      "Install dygraphs and build again:\n"
                      "  sudo apt-get install libjs-dygraphs\n"
                      "or, on any system, fetch it and name its folder:\n"
                      "  npm pack dygraphs@2.2.1 && tar -xf dygraphs-2.2.1.tgz\n"
                      "  export CMAKE_ARGS=-DRUNVITALS_DYGRAPHS=$PWD/package\n"
                      "pip reads CMAKE_ARGS; give cmake the -D option itself.")
endif()

function(runvitals_embed_report_page target)
  set(folder "${PROJECT_SOURCE_DIR}/src/outputs/report/page")
  set(output "${CMAKE_CURRENT_BINARY_DIR}/report_page.cpp")
  set(embed "${PROJECT_SOURCE_DIR}/cmake/EmbedPage.cmake")
  file(GLOB parts CONFIGURE_DEPENDS "${folder}/*")
  add_custom_command(
    OUTPUT "${output}"
    COMMAND "${CMAKE_COMMAND}" "-DPAGE=${folder}/index.html" "-DOUTPUT=${output}"
            "-DDYGRAPHS_SCRIPT=${dygraphs_script}" "-DDYGRAPHS_LICENSE=${dygraphs_license}"
            -P "${embed}"
    DEPENDS ${parts} "${embed}" "${dygraphs_script}" "${dygraphs_license}"
    VERBATIM)
  target_sources(${target} PRIVATE "${output}")
endfunction()
