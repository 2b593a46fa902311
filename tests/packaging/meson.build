# These start programs that were built without a sanitizer.
if test_sanitize == 'none'
  foreach name : ['switching', 'installing', 'mpi']
    test(name, python,
      args: files(name + '.py'),
      suite: 'packaging',
      protocol: 'tap',
      env: test_env,
      depends: [offramp_runtime, get_variable('offramp_cli', [])],
      timeout: test_timeout,
    )
  endforeach
endif
