runvitals_layer(library USES rv_channel rv_outputs ${CMAKE_DL_LIBS})
target_include_directories(rv_library PUBLIC "${PROJECT_SOURCE_DIR}/include")

# Only the C interface is exported, and the C++ library inside is its own, so it fits any program.
add_library(runvitals_shared SHARED $<TARGET_OBJECTS:rv_library>)
add_library(runvitals::runvitals ALIAS runvitals_shared)
target_link_libraries(runvitals_shared PRIVATE rv_library)
target_include_directories(runvitals_shared INTERFACE
                           "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>")
# Threads keep pointers into it until they end, so it is never unloaded.
target_link_options(runvitals_shared PRIVATE -static-libstdc++ -static-libgcc LINKER:-z,nodelete
                    LINKER:-z,defs "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
set_target_properties(runvitals_shared PROPERTIES OUTPUT_NAME runvitals EXPORT_NAME runvitals
                      SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")

# A wheel holds the library, its headers and its CMake files inside the Python package.
if(SKBUILD)
  set(library_dir runvitals/lib)
  set(include_dir runvitals/include)
  set(links NAMELINK_SKIP)
else()
  set(library_dir "${CMAKE_INSTALL_LIBDIR}")
  set(include_dir "${CMAKE_INSTALL_INCLUDEDIR}")
endif()
set(package_dir "${library_dir}/cmake/runvitals")

install(TARGETS runvitals_shared EXPORT runvitals LIBRARY DESTINATION "${library_dir}" ${links}
        INCLUDES DESTINATION "${include_dir}")
install(DIRECTORY "${PROJECT_SOURCE_DIR}/include/" DESTINATION "${include_dir}")
install(EXPORT runvitals NAMESPACE runvitals:: FILE runvitalsConfig.cmake
        DESTINATION "${package_dir}")
include(CMakePackageConfigHelpers)
write_basic_package_version_file(runvitalsConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES "${CMAKE_CURRENT_BINARY_DIR}/runvitalsConfigVersion.cmake"
        DESTINATION "${package_dir}")

if(RUNVITALS_TESTS)
  add_executable(marks_cost "${PROJECT_SOURCE_DIR}/bench/jobs/marks.cpp")
  add_executable(example_train "${PROJECT_SOURCE_DIR}/examples/cpp/train.cpp")
  target_link_libraries(marks_cost PRIVATE runvitals::runvitals)
  target_link_libraries(example_train PRIVATE runvitals::runvitals)
endif()
