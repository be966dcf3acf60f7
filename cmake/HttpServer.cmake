# Few systems have libmicrohttpd, which --prometheus loads. So a wheel, or a build that had to unpack
# it, carries a copy in libexec/runvitals, where the program looks if the system has none.
# `pip install --target` would drop a file in lib/.

set(RUNVITALS_HTTP_SERVER "" CACHE FILEPATH "The libmicrohttpd to carry, in place of the system's")
set(RUNVITALS_HTTP_SERVER_SOURCE "" CACHE PATH "Its source package, as scripts/wheel unpacks it")

set(server_file libmicrohttpd.so.12)
set(server "${RUNVITALS_HTTP_SERVER}")
if(NOT server)
  find_library(system_server "${server_file}" NO_CACHE)
  set(server "${system_server}")
endif()
# Debian 13 and Ubuntu 24.04 renamed the package.
foreach(package IN ITEMS libmicrohttpd12 libmicrohttpd12t64)
  set(unpacked_server "${unpacked}/usr/lib/${CMAKE_LIBRARY_ARCHITECTURE}/${server_file}")
  if(NOT server AND NOT EXISTS "${unpacked_server}")
    execute_process(COMMAND "${PROJECT_SOURCE_DIR}/scripts/unpack-debs" "${unpacked}" ${package}
                    ERROR_QUIET)
  endif()
  if(NOT server AND EXISTS "${unpacked_server}")
    set(server "${unpacked_server}")
  endif()
endforeach()

if(NOT server)
  message(STATUS "${server_file} was not found; --prometheus will need it to be installed")
elseif(SKBUILD OR NOT system_server)
  set(copy "${PROJECT_BINARY_DIR}/libexec/runvitals/${server_file}")
  file(REAL_PATH "${server}" server)
  configure_file("${server}" "${copy}" COPYONLY)
  install(FILES "${copy}" DESTINATION "${data_root}libexec/runvitals")
  set(copies_server ON)
endif()
