add_executable(stack_sampler main.cpp)
target_link_libraries(stack_sampler PRIVATE rv_probes_python)
target_compile_options(stack_sampler PRIVATE -O0)
