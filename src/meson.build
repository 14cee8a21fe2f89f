# arch/NAME mirrors this folder, and its headers are included as if they were here.
arch_folder = 'arch' / host_machine.cpu_family()
source_root = include_directories('.', arch_folder, 'format')

# Each folder adds its files to these lists.
core_sources = [page]
cli_sources = []
walk_sources = [] # compiled for user space and for BPF
shim_sources = []
core_and_shim_sources = [] # must not use GLib

foreach folder : [arch_folder, 'backend', 'base', 'cli', 'counters', 'elf', 'export', 'format',
                  'inject', 'mode', 'pipeline', 'process', 'ptrace', 'recording', 'runtime', 'session',
                  'symbolize', 'walk']
  subdir(folder)
endforeach

# These two are built by other compilers or with other flags, and embedded in the program.
subdir('backend/bpf/programs')
subdir('shim')

core_sources += [walk_sources, core_and_shim_sources, skeleton, shim_bytes]
core_library = static_library('core', core_sources, include_directories: source_root,
  dependencies: libraries)
core = declare_dependency(link_with: core_library, include_directories: source_root,
  dependencies: libraries)
