helpers = {
  'modes': 'events.c',
  'process_table': 'events.c',
  'python_objects': 'heap.c',
  'python_walk': 'heap.c',
  'python_with_ruby': 'heap.c',
  'ruby_walk': 'heap.c',
  'sources': 'events.c',
}
foreach name : ['address_space', 'allocation_site', 'counters', 'damaged_input', 'interleave',
                'kallsyms', 'modes', 'native_steps', 'native_walk', 'process_table', 'procfs',
                'plain_names', 'references',
                'python_lines', 'python_objects', 'python_walk',
                'python_with_ruby', 'remote_call', 'report',
                'ruby_walk', 'seccomp_filter', 'seccomp_trial', 'sources', 'stack_ids',
                'thread_entry', 'timeline', 'wording']
  test(name, executable(name, name + '.c', helpers.get(name, []), dependencies: sanitized,
    build_by_default: false), timeout: 120)
endforeach
