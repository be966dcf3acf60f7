add_executable(recorded_stacks main.cpp)
target_link_libraries(recorded_stacks PRIVATE rv_store)
target_compile_options(recorded_stacks PRIVATE -O0)
