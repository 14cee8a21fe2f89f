core_sources += files(
  'dispatch.c',
  'pipeline.c',
)
