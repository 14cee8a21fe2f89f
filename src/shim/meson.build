shim_flags = ['-O2', '-flto', '-fno-stack-protector', '-U_FORTIFY_SOURCE']

shim_sources += core_and_shim_sources + files(
  'base/channel.c',
  'base/fork_page.c',
  'base/limits.c',
  'base/memory.c',
  'base/status.c',
  'entry.c',
  'heap/allocators.c',
  'heap/connection.c',
  'heap/heap.c',
  'heap/hooks.c',
  'heap/samples.c',
  'linking/linkage.c',
  'linking/redirect.c',
  'trace/interpreter_got.c',
  'trace/session.c',
)
shim_common = static_library('shim_common', shim_sources,
  pic: true, gnu_symbol_visibility: 'hidden', c_args: shim_flags,
  include_directories: [source_root, public_headers])

# The second build interposes on malloc, and is only for a command that `alloc` launches.
# No library is named, not even the C library, so that each loads into any program on any distribution.
shim_link_flags = ['-O2', '-flto', cc.get_supported_arguments('-flto-partition=one'), '-nostdlib',
                   '-Wl,-soname,transect_shim.so',
                   '-Wl,-z,now,-z,nodelete,--strip-debug,--build-id']
shims = []
injectable_sources = files('heap/got_hooks.c', 'set_limit.c')
foreach name, sources : {'imports': injectable_sources, 'preload': files('heap/preload.c')}
  shims += shared_module('shim_' + name, sources,
    objects: shim_common.extract_all_objects(recursive: false),
    name_prefix: '', gnu_symbol_visibility: 'hidden', include_directories: source_root,
    c_args: [shim_flags, '-fno-builtin'],
    link_args: shim_link_flags)
endforeach

# The third is the first with thread-local storage of the kind that musl's dlopen accepts.
shims += shared_module('shim_musl', injectable_sources, shim_sources,
  name_prefix: '', gnu_symbol_visibility: 'hidden', include_directories: [source_root, public_headers],
  c_args: [shim_flags, '-fno-builtin', '-DSHIM_TLS_MODEL="global-dynamic"'], link_args: shim_link_flags)

shim_bytes = custom_target(input: shims, output: 'shim_bytes.c',
  command: [find_program('python3'), files('embed_shim.py'), '@OUTPUT@', '@INPUT@'])
