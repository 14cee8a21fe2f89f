core_sources += files(
  'languages.c',
  'runtime.c',
  'type.c',
)

subdir('python')
subdir('ruby')
