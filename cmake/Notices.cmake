# Gathers the notices of the libraries that end up in runvitals, from the packages that this build
# takes them from, and installs them beside the project's own licence.

option(RUNVITALS_REQUIRE_NOTICES "Stop if a library's package has no licence file" OFF)

# Sets `files` to the licence files of the package that is installed under `prefix`.
function(runvitals_find_licence prefix debian_package conda_package)
  file(GLOB found "${prefix}/share/doc/${debian_package}/copyright"
       "${prefix}/share/licenses/${conda_package}/*" "${prefix}/share/licenses/${conda_package}-devel/*")
  # conda leaves them in its cache of packages.
  file(GLOB records "${prefix}/conda-meta/${conda_package}-[0-9]*.json")
  foreach(record IN LISTS records)
    file(READ "${record}" text)
    string(JSON folder ERROR_VARIABLE error GET "${text}" extracted_package_dir)
    file(GLOB_RECURSE found "${folder}/info/licenses/*")
  endforeach()
  set(files "${found}" PARENT_SCOPE)
endfunction()

# Adds to `notices` a section made of `heading` and the files that follow it.
function(runvitals_add_notice heading)
  string(REPEAT "=" 100 rule)
  string(APPEND notices "\n${rule}\n${heading}\n${rule}\n")
  foreach(file IN LISTS ARGN)
    file(READ "${file}" text)
    string(APPEND notices "\n${text}")
  endforeach()
  if(NOT ARGN)
    if(RUNVITALS_REQUIRE_NOTICES)
      message(FATAL_ERROR "No licence file was found for: ${heading}")
    endif()
    message(STATUS "No licence file was found for: ${heading}")
    string(APPEND notices "\nIts package had no licence file. Add one before passing this on.\n")
  endif()
  set(notices "${notices}" PARENT_SCOPE)
endfunction()

macro(runvitals_add_headers_notice name heading)
  runvitals_find_licence("${${name}_INCLUDE_DIR}/.." ${${name}_PACKAGES})
  runvitals_add_notice("${heading}" ${files})
endmacro()

set(notices "runvitals holds parts of these projects. Each notice is that of the project's package.

It also holds parts of the compiler's run-time libraries. GCC's are under the GCC Runtime Library
Exception, which sets no terms for programs built with them.
")
runvitals_add_headers_notice(cli11 "CLI11, in the program")
runvitals_add_headers_notice(fmt "fmt, in the program and the library")
runvitals_add_headers_notice(json "nlohmann-json, in the program and the library")
runvitals_add_headers_notice(protozero "protozero, in the program and the library")
if(zlib_LIBRARY MATCHES "\\.a$")
  runvitals_add_headers_notice(zlib "zlib, in the program and the library")
endif()

set(heading "libmicrohttpd, as the file libexec/runvitals/${server_file}, which you may replace.")
if(RUNVITALS_HTTP_SERVER_SOURCE)
  runvitals_add_notice("${heading}\nIts source is in libmicrohttpd-source, beside these notices."
                       "${RUNVITALS_HTTP_SERVER_SOURCE}/tree/debian/copyright"
                       "${RUNVITALS_HTTP_SERVER_SOURCE}/tree/COPYING")
  install(DIRECTORY "${RUNVITALS_HTTP_SERVER_SOURCE}/archives/"
          DESTINATION "${data_root}${CMAKE_INSTALL_DOCDIR}/libmicrohttpd-source")
elseif(copies_server)
  string(REGEX REPLACE "(.*)/lib(64)?/.*" "\\1" prefix "${server}")
  runvitals_find_licence("${prefix}" "libmicrohttpd12*" libmicrohttpd)
  # Debian's notice only refers to the licence.
  file(GLOB licence /usr/share/common-licenses/LGPL-2.1)
  runvitals_add_notice("${heading}" ${files} ${licence})
endif()

file(WRITE "${PROJECT_BINARY_DIR}/THIRD_PARTY_NOTICES" "${notices}")
install(FILES LICENSE NOTICE "${PROJECT_BINARY_DIR}/THIRD_PARTY_NOTICES"
        DESTINATION "${data_root}${CMAKE_INSTALL_DOCDIR}")
if(SKBUILD)
  install(FILES "${PROJECT_BINARY_DIR}/THIRD_PARTY_NOTICES"
          DESTINATION "${SKBUILD_METADATA_DIR}/licenses")
endif()
