find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)

add_library(rv_test_support INTERFACE)
target_include_directories(rv_test_support INTERFACE unit)
target_link_libraries(rv_test_support INTERFACE rv_os GTest::gtest_main rapidcheck)

# Each folder of unit/ is one program, which tests the layer with the same name. They are not in
# `all`, since `scripts/test --all` builds them only with the sanitizers.
add_custom_target(unit_tests)
file(GLOB suites CONFIGURE_DEPENDS LIST_DIRECTORIES true RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}/unit"
     "unit/*")
foreach(suite IN LISTS suites)
  file(GLOB sources CONFIGURE_DEPENDS "unit/${suite}/*.cpp")
  if(sources)
    add_executable(test_${suite} EXCLUDE_FROM_ALL ${sources})
    add_dependencies(unit_tests test_${suite})
    runvitals_compile_by_folder(test_${suite} ${sources})
    target_link_libraries(test_${suite} PRIVATE rv_${suite} rv_test_support)
    # Optimising test code would double the build's time and gain nothing.
    target_compile_options(test_${suite} PRIVATE -O0)
    add_test(NAME ${suite} COMMAND test_${suite})
    set_tests_properties(${suite} PROPERTIES ENVIRONMENT "RC_PARAMS=seed=1")
  endif()
endforeach()

# The other C++ tests, and the programs and libraries that the tests in system/ run.
file(GLOB tools CONFIGURE_DEPENDS "*/CMakeLists.txt")
foreach(tool IN LISTS tools)
  get_filename_component(tool "${tool}" DIRECTORY)
  add_subdirectory("${tool}")
endforeach()
