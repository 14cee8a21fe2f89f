core_sources += files(
  'blocked_call.c',
  'pending_signals.c',
  'sleep_time.c',
)
