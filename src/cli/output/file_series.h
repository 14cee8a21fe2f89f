/* The files of one -o in continuous mode, whose name has %n for a number or %t for a time. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/user.h"

bool file_series_check(const char *pattern, GError **error);

/* The highest number among the existing files, or 0. */
uint64_t file_series_last_number(const char *pattern);

/* Expands the pattern. If the name exists, %t moves to a later second. The caller frees it. */
char *file_series_name(const char *pattern, uint64_t number, uint64_t unix_ns);

/* Removes all but the newest `keep` files, including those of earlier runs. `owner` may be NULL. */
void file_series_trim(const char *pattern, uint64_t keep, const char *newest,
		      const struct user *owner);
