# Proves that the sanitizers are on in the product's own code, and that a report fails a test.
add_executable(test_sanitizers EXCLUDE_FROM_ALL faults_test.cpp)
target_link_libraries(test_sanitizers PRIVATE rv_test_support)
if(RUNVITALS_SANITIZED)
  add_dependencies(unit_tests test_sanitizers)
  add_test(NAME sanitizers COMMAND test_sanitizers)
endif()
