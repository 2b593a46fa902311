if test_sanitize == 'none'
  test('growth', python,
    args: files('growth.py'),
    suite: 'cost',
    protocol: 'tap',
    env: test_env,
    depends: offramp_runtime,
    timeout: test_timeout,
  )
endif
