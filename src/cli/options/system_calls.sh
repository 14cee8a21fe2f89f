#!/bin/sh
# Prints the system calls that a compiler's headers know, as rows of a C table.
set -eu
echo '#include <asm/unistd.h>' | "$@" -E -dM - |
	sed -n 's/^#define __NR_\([a-z0-9_]*\) \([0-9]*\)$/{ "\1", \2 },/p' | sort
