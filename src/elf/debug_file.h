/*
 * Finds separate debug files, with the symbols and DWARF that were stripped from a binary. The
 * caller frees each result with binary_free().
 */
#pragma once

#include <elfutils/libdw.h>

#include "elf/binary.h"

/* Opens a regular file by its path as the target sees it, or returns -1. */
typedef int debug_file_opener(const char *path, void *context);

/*
 * Searches by build id, in the target's root and then in ours; then by .gnu_debuglink, relative to
 * the binary's `path`. The file's build id or CRC must match. Returns NULL if there is none.
 */
struct binary *debug_file_find(const struct binary *binary, const char *path,
			       debug_file_opener *open_file, void *context);

/* The same for the dwz supplementary file that .gnu_debugaltlink names. */
struct binary *debug_file_find_shared(Dwarf *dwarf, const char *path, debug_file_opener *open_file,
				      void *context);

/* Decompresses the binary's MiniDebugInfo (.gnu_debugdata), or returns NULL. */
struct binary *debug_file_unpack(const struct binary *binary);

/* Whether DEBUGINFOD_URLS names any server. Without that, nothing is ever downloaded. */
bool debug_file_has_servers(void);

/* Downloads from debuginfod, which may be slow. NULL if not found; a failure also sets `error`. */
struct binary *debug_file_download(const struct binary *binary, GError **error);

/* The GNU build id in hexadecimal, for the caller to free; or NULL. */
char *debug_file_build_id(const struct binary *binary);
