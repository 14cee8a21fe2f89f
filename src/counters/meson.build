core_and_shim_sources += files(
  'calls.c',
  'counters.c',
  'lock.c',
  'map.c',
  'objects.c',
  'shadow_stacks.c',
  'symbols.c',
)

core_sources += files(
  'memory.c',
)
