foreach name : ['address_space', 'allocation_site', 'counters', 'damaged_input', 'interleave',
                'kallsyms', 'native_steps', 'native_walk', 'python_lines', 'python_walk',
                'python_with_ruby', 'remote_call', 'report', 'ruby_walk', 'seccomp_filter',
                'thread_entry', 'timeline']
  helpers = name in ['python_walk', 'python_with_ruby', 'ruby_walk'] ? 'heap.c' : []
  test(name, executable(name, name + '.c', helpers, dependencies: sanitized,
    build_by_default: false), timeout: 120)
endforeach
