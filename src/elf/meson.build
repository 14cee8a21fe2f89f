core_sources += files(
  'binary.c',
  'code.c',
  'debug_file.c',
  'functions.c',
  'go_table.c',
  'source_map.c',
  'symbols.c',
  'usdt_notes.c',
)
