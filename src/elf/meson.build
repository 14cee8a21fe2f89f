core_sources += files(
  'binary.c',
  'code.c',
  'debug_file.c',
  'functions.c',
  'go_table.c',
  'source_map.c',
  'symbols.c',
  'table_names/data_words.c',
  'table_names/name_set.c',
  'table_names/table_names.c',
  'usdt_notes.c',
)
