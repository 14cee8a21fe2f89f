/* A process's memory mappings, from /proc/PID/maps, and safe access to the mapped files. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct mapping {
	uint64_t start;
	uint64_t end;
	uint64_t offset;
	dev_t device;
	uint64_t inode; /* 0 for an anonymous mapping */
	const char *path; /* in the process's root; borrowed, and untrusted */
};

typedef void mapping_callback(const struct mapping *mapping, void *context);

/* Calls back for each executable mapping of a live process. Fails with errno set. */
bool mapping_list(pid_t pid, mapping_callback *callback, void *context);

/* The same for all mappings, executable or not. */
bool mapping_list_all(pid_t pid, mapping_callback *callback, void *context);

/* Sets `error` from the errno `code` of a failed mapping_list(). */
void mapping_set_error(pid_t pid, int code, GError **error);

/* Whether the process has a mapping, executable or not, whose path starts with `prefix`. */
bool mapping_exists(pid_t pid, const char *prefix);

/* Whether `address` is outside all executable mappings. False if they cannot be read. */
bool mapping_lacks_code(pid_t pid, uint64_t address);

/* The path in /proc/PID/map_files for exactly this range. The caller frees it. */
char *mapping_link(pid_t pid, uint64_t start, uint64_t end);

/*
 * Opens the mapped file for reading, even if it was deleted or the process has exited, or returns
 * -1, with errno at EMFILE if that is the cause. The inode is checked, so a different file at the
 * same path is never opened.
 */
int mapping_open(pid_t pid, const struct mapping *mapping);

/*
 * Opens a regular file that goes with a mapping, such as its debug file, provided that the
 * process's user could read it; or returns -1. After the process has exited, `path` is resolved in
 * our own root, with the rights of the mapped file's owner, but only if the mapped file has the
 * same path there.
 */
int mapping_open_related(pid_t pid, const struct mapping *mapping, const char *path);

/* The path of the file now mapped at exactly this range, or NULL. The caller frees it. */
char *mapping_path_at(pid_t pid, uint64_t start, uint64_t end);

/* Whether `path` is NULL or names mere memory, such as a memfd. JITs map code from those too. */
bool mapping_is_memory(const char *path);
