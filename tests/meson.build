# Unit tests, with all that they test built again under ASan and UBSan.
cmocka = dependency('cmocka', required: false)
if not cmocka.found()
  # `make test` installs it, and then configures again.
  subdir_done()
endif

sanitize = ['-fsanitize=address,undefined', '-fno-sanitize-recover=all']
sanitized_core = declare_dependency(
  link_with: static_library('sanitized', core_sources, replay_sources, c_args: sanitize,
    override_options: 'optimization=g', include_directories: source_root, dependencies: libraries,
    build_by_default: false),
  compile_args: sanitize, link_args: sanitize,
  include_directories: source_root, dependencies: libraries)
sanitized = declare_dependency(dependencies: [sanitized_core, cmocka])

subdir('unit')
subdir('sanitizers')

# For test_replay.py.
executable('replay', 'replay.c', dependencies: sanitized_core)

# The end-to-end tests compile these in their own ways. This gives them to the linters.
programs = []
foreach name : ['allocations', 'burst', 'callee_reader', 'compiling', 'crowd', 'die_at_rename', 'embed', 'in_bpf', 'inlined', 'known_work', 'plugin', 'resident',
                'same_id', 'scramble', 'sensitive', 'shapes', 'tls_accessor', 'undisturbed', 'without_close_range',
                'without_perf']
  programs += 'programs' / name + '.c'
endforeach
foreach name : ['confine', 'own_realloc', 'signal_at_ptrace', 'zoo/coroutines', 'zoo/forking_thread', 'zoo/forks',
                'zoo/handlers', 'zoo/loader', 'zoo/registers', 'zoo/signals', 'zoo/transfers',
                'zoo/unsafe_places', 'zoo/waits', 'states/waits']
  programs += 'programs' / name + '.c'
endforeach
foreach name : ['bindings', 'embeds_ruby', 'jumps_out', 'malloc_wrapper', 'pause_midway',
                'private_heap', 'realtime']
  programs += 'programs' / name + '.c'
endforeach
static_library('programs', programs,
  include_directories: source_root, dependencies: libraries, build_by_default: false)
executable('stack_machine', '../examples/stack_machine.c', include_directories: public_headers,
  build_by_default: false)

python = dependency('python3', required: false, include_type: 'system')
if python.found()
  static_library('python_layout', 'programs/python_layout.c', 'programs/python_internals.c',
    'programs/extension.c',
    'programs/python_objects.c',
    include_directories: source_root, dependencies: python, build_by_default: false)
endif
