# Each layer adds its files and dependencies; packaging/ links them into the library.
offramp_inc = [public_inc, include_directories('.')]
offramp_sources = []
offramp_deps = [threads_dep, dependency('liburcu-bp'), cc.find_library('dl', required: false)]
offramp_c_args = ['-fvisibility=hidden', '-fno-plt', '-DOFFRAMP_VERSION="@0@"'.format(meson.project_version())]

subdir('base')
subdir('observe')
subdir('host')
subdir('table')
subdir('device')
subdir('construct')
subdir('abi')

offramp_version_script = files('abi/exports.map')
