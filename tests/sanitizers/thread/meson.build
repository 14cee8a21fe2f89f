# GLib is linked statically so that its own calls are wrapped as well: see glib_annotations.c.
thread_link_args = ['-fsanitize=thread', '-static-libtsan', '-l:libglib-2.0.a', '-l:libpcre2-8.a']
foreach name : ['clone', 'g_async_queue_unref', 'g_atomic_ref_count_dec', 'g_cond_wait',
                'g_cond_wait_until', 'g_mutex_lock', 'g_mutex_trylock', 'g_mutex_unlock',
                'g_once_init_leave', 'pthread_mutex_clocklock']
  thread_link_args += '-Wl,--wrap=' + name
endforeach

foreach name, sources : {'transect': [core_sources, cli_sources], 'planted_bugs': planted_bugs}
  executable(name, sources, sanitizer_options, 'glib_annotations.c', 'libc_calls.c',
    c_args: '-fsanitize=thread', link_args: thread_link_args,
    include_directories: source_root, dependencies: libraries,
    override_options: 'optimization=g', build_by_default: false)
endforeach
