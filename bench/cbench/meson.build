# Shared, so that a C program links it without knowing of C++. The C++ compiler need not be the one
# whose sanitizer runtime the rest of the build uses.
cbench_lib = shared_library('cbench', 'cbench.cpp',
  dependencies: [benchmark_dep, threads_dep],
  override_options: ['b_sanitize=none', 'b_coverage=false'],
)
cbench_dep = declare_dependency(link_with: cbench_lib, include_directories: '.')
