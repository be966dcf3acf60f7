find_package(Python 3.9 REQUIRED COMPONENTS Interpreter)

function(ask_python result expression)
  execute_process(COMMAND "${Python_EXECUTABLE}" -c "import sysconfig; print(${expression})"
                  OUTPUT_VARIABLE answer OUTPUT_STRIP_TRAILING_WHITESPACE)
  set(${result} "${answer}" PARENT_SCOPE)
endfunction()

set(RUNVITALS_PYTHON_HEADERS "" CACHE PATH "The folder of the target's Python.h, for a cross build")
set(headers "${RUNVITALS_PYTHON_HEADERS}")
if(NOT headers)
  ask_python(headers "sysconfig.get_path('include')")
endif()
if(NOT EXISTS "${headers}/Python.h")
  set(python "python${Python_VERSION_MAJOR}.${Python_VERSION_MINOR}")
  runvitals_headers(python ${python}/Python.h lib${python}-dev python)
  set(headers "${python_INCLUDE_DIR}/${python}" "${python_INCLUDE_DIR}")
endif()

set(package "${PROJECT_BINARY_DIR}/python/runvitals")
add_library(runvitals_python MODULE marks.c native.c)
add_dependencies(runvitals_python runvitals)
target_include_directories(runvitals_python SYSTEM PRIVATE ${headers})
target_link_libraries(runvitals_python PRIVATE runvitals::runvitals)

# Free-threaded Python has no stable ABI, so it gets a module of its own.
ask_python(is_free_threaded "bool(sysconfig.get_config_var('Py_GIL_DISABLED'))")
if(is_free_threaded)
  ask_python(suffix "sysconfig.get_config_var('EXT_SUFFIX')")
else()
  set(suffix .abi3.so)
  target_compile_definitions(runvitals_python PRIVATE Py_LIMITED_API=0x03090000)
endif()
set_target_properties(runvitals_python PROPERTIES C_VISIBILITY_PRESET hidden
                      PREFIX "" OUTPUT_NAME _native SUFFIX "${suffix}"
                      LIBRARY_OUTPUT_DIRECTORY "${package}" INSTALL_RPATH "$ORIGIN/lib")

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
