if not add_languages('cpp', native: false, required: get_option('benchmarks'))
  subdir_done()
endif
benchmark_dep = dependency('benchmark', required: get_option('benchmarks'))
if not benchmark_dep.found()
  subdir_done()
endif

subdir('cbench')
