/* Recognises library code that is compiled into an executable, by its name or its source's path. */
#pragma once

#include "recording/frame/frame.h"

/* Its package, for the caller to free, or NULL for the program's own code. Needs `plain_name`. */
char *linked_package_of(const struct frame *frame);
