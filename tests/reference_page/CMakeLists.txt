add_executable(reference_page main.cpp)
target_link_libraries(reference_page PRIVATE rv_analysis)
target_compile_options(reference_page PRIVATE -O0)
