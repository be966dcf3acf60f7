# The toolchain of scripts/sanitize and scripts/fuzz: the clang that scripts/setup installs, with
# ASan and UBSan, on the system's headers and libraries.
set(RUNVITALS_SANITIZED ON)
set(CMAKE_C_COMPILER "${CMAKE_CURRENT_LIST_DIR}/../.tools/clang/bin/clang-22")
set(CMAKE_CXX_COMPILER "${CMAKE_CURRENT_LIST_DIR}/../.tools/clang/bin/clang++-22")

execute_process(COMMAND g++ -print-libgcc-file-name OUTPUT_VARIABLE libgcc)
get_filename_component(gcc_folder "${libgcc}" DIRECTORY)
set(CMAKE_C_FLAGS_INIT "--sysroot=/ --gcc-install-dir=${gcc_folder}")
string(JOIN " " CMAKE_CXX_FLAGS_INIT "${CMAKE_C_FLAGS_INIT}" -D_GLIBCXX_ASSERTIONS
       -fsanitize=address,undefined -fno-sanitize-recover=all
       -fsanitize-coverage=inline-8bit-counters,pc-table # For libFuzzer.
       -fsanitize-address-outline-instrumentation -fno-sanitize=vptr,function # To compile sooner.
       -w) # Warnings are the ordinary build's job.
