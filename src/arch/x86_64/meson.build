arch_bpf_flags = ['-D__TARGET_ARCH_x86']

core_sources += files(
  'backend/bpf/attach/uretprobe_safety.c',
  'backend/ptrace/set_id.c',
  'base/memory/native_thread.c',
  'elf/cfi.c',
  'elf/decode.c',
  'elf/plt.c',
  'elf/table_names/references.c',
  'inject/remote_call/remote_call.c',
  'inject/remote_call/signal_frame.c',
  'inject/remote_call/stub_code.S',
  'ptrace/stopped.c',
)

shim_sources += files(
  'shim/linking/loaded_file.c',
  'shim/linking/trampolines.c',
)

walk_sources += files(
  'walk/native.c',
)
