core_sources += files(
  'languages.c',
  'runtime.c',
  'type.c',
  'unread.c',
  'usdt.c',
)

subdir('python')
subdir('ruby')
