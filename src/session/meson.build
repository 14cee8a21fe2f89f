core_sources += files(
  'backend_choice.c',
  'governor.c',
  'launch.c',
  'lifetime.c',
  'periods.c',
  'session.c',
  'signal_helper.c',
  'signals.c',
  'worker.c',
)
