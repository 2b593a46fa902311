foreach name : ['log', 'report', 'files', 'ompt']
  test(name, python,
    args: files('test_@0@.py'.format(name)),
    suite: 'observe',
    protocol: 'tap',
    env: test_env,
    depends: offramp_runtime,
    timeout: test_timeout,
  )
endforeach
