find_package(Python 3.9 REQUIRED COMPONENTS Interpreter Development.Module)

set(package "${PROJECT_BINARY_DIR}/python/runvitals")
add_library(runvitals_python MODULE native.c)
target_link_libraries(runvitals_python PRIVATE runvitals::runvitals Python::Module)
target_compile_definitions(runvitals_python PRIVATE Py_LIMITED_API=0x03090000)
set_target_properties(runvitals_python PROPERTIES PREFIX "" OUTPUT_NAME _native SUFFIX .abi3.so
                      LIBRARY_OUTPUT_DIRECTORY "${package}" INSTALL_RPATH "$ORIGIN/lib")
add_dependencies(runvitals_python runvitals)

if(SKBUILD)
  install(TARGETS runvitals_python DESTINATION runvitals)
else()
  # With build/dev/python on PYTHONPATH, the package imports without being installed.
  file(MAKE_DIRECTORY "${package}")
  file(GLOB sources CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}/runvitals" runvitals/*)
  list(REMOVE_ITEM sources __pycache__)
  foreach(source IN LISTS sources)
    file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}/runvitals/${source}" "${package}/${source}"
         SYMBOLIC)
  endforeach()
endif()
