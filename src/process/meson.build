core_sources += files(
  'address_space.c',
  'code_cache.c',
  'code_files.c',
  'discovery.c',
  'identity.c',
  'image.c',
  'modules.c',
  'probe_site.c',
  'runtimes.c',
  'table.c',
)
