add_executable(made_training main.cpp)
target_include_directories(made_training PRIVATE ../unit)
target_link_libraries(made_training PRIVATE rv_store)
target_compile_options(made_training PRIVATE -O1)
