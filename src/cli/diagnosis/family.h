/*
 * Measures the CPU time of a target's descendants against its own, from /proc. That shows when -p
 * names a master whose workers do the work.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct family_usage {
	uint64_t own_ns, descendants_ns;
	uint64_t elapsed_ns;
	unsigned int descendants; /* the most that were alive at once */
	bool has_short_lived; /* some exited, and so may not be in that number */
};

struct family;

/* Begins to measure. transect's own processes are never counted. */
struct family *family_new(const GArray *pids);
void family_free(struct family *family);

typedef struct family Family;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Family, family_free)

/* Reads /proc again, if that is due. What a target used after the last reading exits with it. */
void family_poll(struct family *family);

/* The usage since family_new() or family_restart(), as of the last reading or of a new one. */
struct family_usage family_usage(struct family *family, bool read_now);
void family_restart(struct family *family);

/*
 * The usage in about the last `span_ns`, as of the last reading. Call it regularly: readings are
 * kept, and are made often enough for that span, only from the first call on.
 */
struct family_usage family_recent_usage(struct family *family, uint64_t span_ns);

/* The usage since each process started, as of the last reading. `elapsed_ns` is 0. */
struct family_usage family_lifetime_usage(const struct family *family);

enum family_verdict {
	FAMILY_QUIET, /* the descendants used little, or much less than the target */
	FAMILY_SHARES_WORK,
	FAMILY_DOES_THE_WORK,
};

enum family_verdict family_judge(const struct family_usage *usage);

/* "4 child processes", "child processes (2 at a time)". The caller frees it. */
char *family_describe_count(const struct family_usage *usage);

/* "7.90 s of CPU time WHEN, against 20.0 ms in the target". The caller frees it. */
char *family_describe_times(const struct family_usage *usage, const char *when);
