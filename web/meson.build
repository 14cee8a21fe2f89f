# The report's page, as two strings in C: what comes before a profile's data, and what comes after.
script = custom_target(input: 'main.js', output: 'page.js', capture: true,
  depend_files: files('call_tree.js', 'changes.js', 'controls.js', 'details.js', 'dom.js',
    'flame.js', 'flame_paint.js', 'function_counts.js', 'function_table.js', 'header.js',
    'keyboard.js', 'model.js', 'profile.js', 'source.js', 'stacks.js', 'state.js', 'strip.js',
    'words.js'),
  command: [find_program('esbuild'), '@INPUT@', '--bundle', '--minify', '--log-level=warning'])

page = custom_target(input: ['page.html', 'page.css', script], output: ['page.c', 'page.h'],
  command: [find_program('python3'), files('embed.py'), '@INPUT@', '@OUTPUT@'])
