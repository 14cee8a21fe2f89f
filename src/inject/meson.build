# Those that the unit tests build again under sanitizers.
remote_call_sources = files(
  'held_thread.c',
  'helper.c',
  'libraries.c',
  'loader_locks.c',
  'remote_call_x86_64.c',
  'seccomp_filter.c',
  'signal_frame_x86_64.c',
  'stub.c',
  'stub_x86_64.S',
  'survey.c',
)

inject_sources = remote_call_sources + files(
  'attempt.c',
  'injection.c',
  'limits.c',
  'seccomp_check.c',
  'stack_check.c',
)
