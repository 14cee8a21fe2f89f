core_sources += files(
  'backend_choice.c',
  'governor.c',
  'launch.c',
  'lifetime.c',
  'signal_helper.c',
)
