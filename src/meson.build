source_root = include_directories('.')

walk_sources = files(
  'walk/native_x86_64.c',
  'walk/python.c',
  'walk/python_code.c',
  'walk/python_thread.c',
  'walk/ruby.c',
  'walk/ruby_code.c',
  'walk/ruby_names.c',
  'walk/script.c',
)

subdir('bpf')

# All that needs no privilege and no BPF, which the unit tests build again under sanitizers.
portable_sources = walk_sources + files(
  'binary/binary.c',
  'binary/bpf_programs.c',
  'binary/cfi_x86_64.c',
  'binary/code.c',
  'binary/debug_file.c',
  'binary/decode_x86_64.c',
  'binary/functions.c',
  'binary/go_table.c',
  'binary/kernel_symbols.c',
  'binary/plt_x86_64.c',
  'binary/source_map.c',
  'binary/symbols.c',
  'capture/interleave.c',
  'process/address_space.c',
  'process/launch.c',
  'process/lifetime.c',
  'process/mapping.c',
  'process/perf_map.c',
  'process/procfs.c',
  'process/sideband.c',
  'process/snapshot.c',
  'process/user.c',
  'process/witness.c',
  'recording/recording.c',
  'report/escape.c',
  'report/folded.c',
  'report/formats.c',
  'report/hottest.c',
  'report/records.c',
  'report/text.c',
  'report/view.c',
  'runtime/python/code.c',
  'runtime/python/layouts.c',
  'runtime/python/lines.c',
  'runtime/python/python.c',
  'runtime/ruby/code.c',
  'runtime/ruby/inspect_x86_64.c',
  'runtime/ruby/layouts.c',
  'runtime/ruby/ruby.c',
  'runtime/runtime.c',
)

capture_sources = files(
  'capture/capture.c',
  'capture/collector.c',
  'capture/files.c',
  'capture/host_walk.c',
  'capture/image.c',
  'capture/jit_names.c',
  'capture/kernel_names.c',
  'capture/late_names.c',
  'capture/losses.c',
  'capture/namer.c',
  'capture/probes.c',
  'capture/resolver.c',
  'capture/rule_store.c',
  'capture/subjects.c',
)

cli_sources = files(
  'cli/main.c',
  'cli/messages.c',
  'cli/options.c',
  'cli/output_file.c',
  'cli/output_stream.c',
  'cli/outputs.c',
  'cli/profile.c',
  'cli/run.c',
  'cli/summary.c',
  'cli/target.c',
)

core = declare_dependency(
  link_with: static_library('core', portable_sources, capture_sources, skeleton,
    include_directories: source_root, dependencies: libraries),
  include_directories: source_root,
  dependencies: libraries)
