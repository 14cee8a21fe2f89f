/* Finds the symbols and DWARF that stripping took out of a binary. Each result is the caller's. */
#pragma once

#include <elfutils/libdw.h>

#include "elf/binary.h"

/* Opens a regular file by its path as the target sees it, or returns -1. */
typedef int debug_file_opener(const char *path, void *context);

/*
 * By build id, among the target's files and then ours; or by debuglink, beside `path`. A file
 * counts only if its build id or checksum matches. NULL if there is none.
 */
struct binary *debug_file_find(const struct binary *binary, const char *path,
			       debug_file_opener *open_file, void *context);

/* The same for the file that dwz has moved part of this DWARF to. */
struct binary *debug_file_find_shared(Dwarf *dwarf, const char *path, debug_file_opener *open_file,
				      void *context);

/* The MiniDebugInfo inside the binary itself, or NULL. */
struct binary *debug_file_unpack(const struct binary *binary);

/* Whether DEBUGINFOD_URLS names any server. Without that, nothing is ever downloaded. */
bool debug_file_has_servers(void);

/* From those servers, which may take long. NULL if they lack it, and with `error` on failure. */
struct binary *debug_file_download(const struct binary *binary, GError **error);
