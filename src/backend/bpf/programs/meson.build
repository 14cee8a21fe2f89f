clang = find_program('clang')
bpftool = find_program('bpftool', dirs: '/usr/sbin')

# The kernel's <asm/types.h> is in the build machine's multiarch include directory.
multiarch = run_command(cc.cmd_array(), '-print-multiarch', check: false).stdout().strip()

bpf_flags = ['-target', 'bpf', '-mcpu=v3', arch_bpf_flags, '-std=gnu11', '-O2', '-g', '-Wall', '-Wextra',
  warning_flags, '-Wno-missing-prototypes', get_option('werror') ? '-Werror' : [],
  '-I', meson.project_source_root() / 'src', '-I', meson.project_source_root() / 'src' / arch_folder,
  '-idirafter', '/usr/include' / multiarch]

bpf_sources = walk_sources + files('cpu.bpf.c', 'disk.bpf.c', 'emit.bpf.c', 'events.bpf.c',
  'heap.bpf.c', 'process.bpf.c', 'probe_events.bpf.c', 'scheduler.bpf.c', 'stack_copy.bpf.c',
  'unwind_rows.bpf.c')

bpf_objects = []
foreach source : bpf_sources
  # Several folders have files with the same name.
  name = '@0@-@1@'.format(bpf_objects.length(), import('fs').stem(source))
  bpf_objects += custom_target(
    input: source, output: name + '.o', depfile: name + '.d',
    command: [clang, bpf_flags, '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@'])
endforeach

linked = custom_target(input: bpf_objects, output: 'sampler.o',
  command: [bpftool, 'gen', 'object', '@OUTPUT@', '@INPUT@'])

skeleton = custom_target(input: linked, output: 'sampler.skel.h', capture: true,
  command: [bpftool, 'gen', 'skeleton', '@INPUT@', 'name', 'sampler_bpf'])
