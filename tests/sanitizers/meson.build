# The whole program under sanitizers, for `make test-sanitizers`. Each is in a folder of its own,
# since tests expect the name `transect`. The runtimes are linked statically: ASan and UBSan then
# write to the same file, and LD_PRELOAD cannot come before them.
sanitizer_options = files('options.c')
planted_bugs = files('planted_bugs.c')

subdir('address')
subdir('thread')
