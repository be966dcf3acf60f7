# Only bench/week.py runs it.
add_executable(repeated_run EXCLUDE_FROM_ALL main.cpp)
target_link_libraries(repeated_run PRIVATE rv_store)
