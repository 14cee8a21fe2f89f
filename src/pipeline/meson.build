core_sources += files(
  'dispatch.c',
  'pipeline.c',
  'thread_names.c',
)
