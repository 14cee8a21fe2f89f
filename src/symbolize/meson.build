core_sources += files(
  'cells.c',
  'interleave.c',
  'jit_names.c',
  'kallsyms.c',
  'kernel_names.c',
  'late_names.c',
  'live/callees.c',
  'perf_map.c',
  'sources.c',
  'stack_builder.c',
  'stack_cache.c',
  'symbolizer.c',
)
