# cmake -S examples -B build-examples -DCMAKE_C_COMPILER=clang-22 -DCMAKE_PREFIX_PATH=PREFIX
cmake_minimum_required(VERSION 3.13)
project(offramp-examples C)

find_package(Offramp 0.1 REQUIRED)

set(offload -fopenmp -fopenmp-targets=x86_64-pc-linux-gnu)
add_executable(ising ising.c)
target_compile_options(ising PRIVATE -O2 ${offload})
target_link_options(ising PRIVATE ${offload})
target_link_libraries(ising PRIVATE Offramp::offramp $<TARGET_NAME_IF_EXISTS:Offramp::jemalloc> m)
install(TARGETS ising)
