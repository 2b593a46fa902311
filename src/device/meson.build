offramp_sources += files('device.c', 'memory.c', 'plugins.c')
