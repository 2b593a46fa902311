offramp_sources += files(
  'call.S',
  'image.c',
  'loader.c',
  'patch.c',
  'plugin.c',
)
