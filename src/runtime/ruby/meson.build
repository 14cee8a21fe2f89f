core_and_shim_sources += files(
  'layouts.c',
  'spelling.c',
)

core_sources += files(
  'language.c',
  'code.c',
  'operators.c',
  'packages.c',
  'ruby.c',
  'stacks.c',
  'templates.c',
  'thread_name.c',
  'tracing.c',
  'waits.c',
  host_machine.cpu_family() / 'inspect.c',
)

shim_sources += files(
  'shim/allocation_hook.c',
  'shim/calls.c',
  'shim/context.c',
  'shim/frames.c',
  'shim/gc.c',
  'shim/heap.c',
  'shim/jit.c',
  'shim/objects.c',
  'shim/requires.c',
  'shim/selection.c',
  'shim/shim.c',
  'shim/targets.c',
  'shim/wrappers.c',
)

walk_sources += files(
  'walk/code.c',
  'walk/names.c',
  'walk/walk.c',
)
