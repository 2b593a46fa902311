# It runs on the stand-in HSA runtime, which the tests define.
if not is_variable('standin_lib')
  subdir_done()
endif

run_target('overlap',
  command: [python, files('simulate.py'), cbench_lib],
  env: amdgpu_test_env + {'OFFRAMP_TEST_STANDIN': standin_dir},
  depends: [offramp_runtime, standin_lib],
)
