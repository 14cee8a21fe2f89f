core_sources += files(
  'user/user_walk.c',
)

walk_sources += files(
  'script.c',
)
