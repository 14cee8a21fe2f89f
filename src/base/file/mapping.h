/* An executable mapping as the kernel reports it, and safe access to the file behind it. */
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
	uint64_t inode; /* 0 without a file */
	const char *path; /* as the process saw it; borrowed, and not to be trusted */
};

typedef void mapping_callback(const struct mapping *mapping, void *context);

/* Reports each executable mapping of a live process. Returns false, with errno, if it cannot. */
bool mapping_list(pid_t pid, mapping_callback *callback, void *context);

/* The same, with those that are not executable. */
bool mapping_list_all(pid_t pid, mapping_callback *callback, void *context);

/* Sets the error for that errno. */
void mapping_explain(pid_t pid, int code, GError **error);

/* Whether it has any mapping, executable or not, whose path starts so. */
bool mapping_exists(pid_t pid, const char *prefix);

/* Whether no executable mapping has that address. False if the mappings cannot be read. */
bool mapping_lacks_code(pid_t pid, uint64_t address);

/* A path in /proc that leads to the file that is mapped at just that range. The caller frees it. */
char *mapping_link(pid_t pid, uint64_t start, uint64_t end);

/*
 * Opens the very file that is mapped, even if it was deleted or its process has exited, or returns
 * -1. Another file at the same path is never opened in its place.
 */
int mapping_open(pid_t pid, const struct mapping *mapping);

/*
 * Opens another regular file of that process's, which its user owns or anyone may read, and can
 * reach; or returns -1. Once the process has exited, our own root stands in for its, provided that
 * the mapped file lies at the same path in it, and that file's owner for its user.
 */
int mapping_open_related(pid_t pid, const struct mapping *mapping, const char *path);

/* The path of the file that is mapped at just these addresses now, or NULL. The caller frees it. */
char *mapping_path_at(pid_t pid, uint64_t start, uint64_t end);

/* JITs also map their code from files that are only memory. `path` may be NULL. */
bool mapping_is_memory(const char *path);
