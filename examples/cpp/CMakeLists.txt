cmake_minimum_required(VERSION 3.16)
project(train LANGUAGES CXX)

find_package(runvitals 0.1 REQUIRED)

add_executable(train train.cpp)
target_compile_features(train PRIVATE cxx_std_17)
target_link_libraries(train PRIVATE runvitals::runvitals)
