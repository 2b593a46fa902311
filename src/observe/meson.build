offramp_sources += files('log.c', 'observe.c', 'text.c')
