core_sources += files(
  'http.c',
  'pyroscope.c',
  'spool.c',
)
