# The amdgpu suite, and the stand-in HSA runtime that it runs on by default.
if not amdgpu_enabled
  subdir_done()
endif

subdir('hsa')
