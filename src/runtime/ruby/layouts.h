/* What differs between series of CRuby. None of it moves within a series. */
#pragma once

#include "runtime/ruby/abi.h"

#define RUBY_SUPPORTED "3.1 to 4.0"

/* NULL for a version that is not in the table. */
const struct ruby_layout *ruby_layout_find(const char *version);
