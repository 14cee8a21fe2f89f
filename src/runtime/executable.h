/* Tells the executable of a script from that of a native program. */
#pragma once

#include "elf/binary.h"

/* Whether it is an interpreter or links with one, be that one that transect can read or not. */
bool executable_runs_scripts(const struct binary *executable);
