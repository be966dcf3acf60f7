# The parts that have threads, under TSan. Only their folders are compiled again: the linker takes
# these objects in place of the layers', and the rest from the ordinary build.
if(RUNVITALS_SANITIZED)
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
foreach(folder channel library outputs/monitoring store)
  file(GLOB_RECURSE layer_sources CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/src/${folder}/*.cpp")
  list(APPEND sources ${layer_sources})
endforeach()

add_executable(test_threads EXCLUDE_FROM_ALL ${sources})
runvitals_compile_by_folder(test_threads ${sources})
set_target_properties(test_threads PROPERTIES UNITY_BUILD ON)
target_link_libraries(test_threads PRIVATE rv_library rv_test_support dep::json dep::curl
                      dep::microhttpd dep::zlib)
target_compile_options(test_threads PRIVATE -O0 -fsanitize=thread -Wno-tsan)
target_link_options(test_threads PRIVATE -fsanitize=thread)
add_dependencies(test_threads runvitals)

# gcc 12's TSan cannot start on a kernel that spreads addresses widely.
add_test(NAME threads COMMAND setarch --addr-no-randomize $<TARGET_FILE:test_threads>)
set_tests_properties(threads PROPERTIES TIMEOUT 180)
