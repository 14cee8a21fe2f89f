/*
 * The `own` view of a stack.
 *
 * It keeps the own frames, the markers, and after each own frame its exit: the first frame by which
 * it leaves own code. The interpreter's nameless machinery is no exit. Nor is the C library beneath
 * a script, which only the interpreter calls, unless it goes on into the kernel. A marker ends the
 * search, since what is below [gc] or [gil] was not called by the line. A decorator's wrapper gives
 * way to the script function that it calls.
 *
 * A stack with no own frame keeps one frame in place of them, with its exit: the innermost of the
 * first sort that it has, of library scripts, other scripts, native libraries and built-ins, other
 * native code, and the kernel.
 */
#pragma once

#include "recording/frame/frame.h"

/* Reduces `frames`, indexes into `table`, outermost first. A waker's are reduced by themselves. */
void select_own_frames(const GPtrArray *table, GArray *frames);
