core_and_shim_sources += files(
  'layouts.c',
  'lines.c',
  'text.c',
)

core_sources += files(
  'builtins/builtins.c',
  'builtins/c_api.c',
  'builtins/cython.c',
  'builtins/public_names.c',
  'builtins/slots.c',
  'builtins/tables.c',
  'calls/callee.c',
  'calls/opcodes.c',
  'language.c',
  'code.c',
  'collections.c',
  'packages.c',
  'objects/cells.c',
  'objects/dicts.c',
  'objects/layouts.c',
  'objects/reader.c',
  'objects/thread_names.c',
  'python.c',
  'stacks.c',
  'templates.c',
  'tracing.c',
  'waits.c',
)

shim_sources += files(
  'shim/allocators.c',
  'shim/calls.c',
  'shim/classes.c',
  'shim/deferred.c',
  'shim/frames.c',
  'shim/gc.c',
  'shim/heap.c',
  'shim/imports.c',
  'shim/methods.c',
  'shim/monitoring.c',
  'shim/objects.c',
  'shim/pending.c',
  'shim/shim.c',
  'shim/stray_returns.c',
  'shim/threads.c',
  'shim/tools.c',
)

walk_sources += files(
  'walk/code.c',
  'walk/thread.c',
  'walk/walk.c',
)
