core_sources += files(
  'executable.c',
  'languages.c',
  'runtime.c',
  'type.c',
  'unread.c',
  'usdt.c',
)

subdir('python')
subdir('ruby')
