# The command preloads the library into shells and Python, which cannot take a sanitized one.
if test_sanitize == 'none'
  test('command', python,
    args: files('test_command.py'),
    suite: 'cli',
    protocol: 'tap',
    env: test_env + {
      'PYTHONPATH': test_env['PYTHONPATH'] + ':' + meson.current_source_dir() / '../observe',
      'OFFRAMP_TEST_COMMAND': offramp_cli.full_path(),
      'OFFRAMP_TEST_VERSION': meson.project_version(),
    },
    depends: [offramp_runtime, offramp_cli],
    timeout: test_timeout,
  )
endif
