# `make fuzz` builds these in a folder of their own, with clang. The usual build only lints them.
fuzzers = {
  'binary': files('binary.c'),
  'process': files('perf_map.c', 'process.c', 'shared_memory.c', 'walkers.c'),
  'profile': files('profile.c'),
}
flags = ['-fsanitize=fuzzer,address,undefined', '-fno-sanitize-recover=all']
fuzzed = static_library('fuzzed', core_sources, 'fuzz.c',
  c_args: cc.get_id() == 'clang' ? flags : [],
  include_directories: source_root, dependencies: libraries, build_by_default: false)

static_library('impostor', 'impostor.c', c_args: '-DCODE_BYTES=0',
  include_directories: public_headers, build_by_default: false)

foreach name, sources : fuzzers
  executable(name, sources, c_args: cc.get_id() == 'clang' ? flags : [], link_args: flags,
    link_with: fuzzed, include_directories: source_root, dependencies: libraries,
    build_by_default: false)
endforeach
