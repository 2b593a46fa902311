if not add_languages('cpp', native: false, required: get_option('benchmarks'))
  subdir_done()
endif
benchmark_dep = dependency('benchmark', required: get_option('benchmarks'))
if not benchmark_dep.found()
  subdir_done()
endif

subdir('cbench')

# The C compiler links them, since it is the one whose sanitizer runtime they need.
bench_programs = [
  executable('bench-startup', 'startup/startup.c', dependencies: cbench_dep, link_language: 'c'),
  executable('bench-table', 'table/table.c', base_sources, table_sources,
    include_directories: offramp_inc,
    c_args: offramp_c_args,
    dependencies: [cbench_dep, offramp_deps],
    link_language: 'c',
  ),
]

# The OpenMP programs are compiled when they are run, by measure.py. Neither LLVM's library nor
# Valgrind can run beside a sanitizer.
if get_option('tests') and test_sanitize == 'none'
  foreach name, args : {
    'smoke': files('test_smoke.py'),
    'sharing-clang-19': [files('test_sharing.py'), '19'],
    'sharing-clang-22': [files('test_sharing.py'), '22'],
  }
    test(name, python,
      args: args,
      suite: 'bench',
      protocol: 'tap',
      env: test_env,
      depends: [offramp_runtime, bench_programs],
      timeout: test_timeout,
    )
  endforeach
endif

if import('fs').exists('overlap/meson.build')
  subdir('overlap')
endif
