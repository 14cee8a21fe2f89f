/* The files that a running process has code from, and its interpreter. */
#pragma once

#include <sys/types.h>

#include "runtime/runtime.h"

struct surveyed_file {
	struct span code; /* in the process */
	u64 bias;
	char *path; /* as the process has it; may be NULL */
	int fd;
	struct binary *binary; /* NULL, and `fd` -1, for code without a file */
};

struct survey {
	pid_t pid;
	GArray *files;
	struct runtime *runtime; /* NULL without one that we know */
	const struct surveyed_file *interpreter;
	struct runtime_process process;
	char *refusal; /* why its interpreter is not known, if it has one */
};

/* NULL, with errno, if the process cannot be inspected. */
struct survey *survey_process(pid_t pid);

/* For a process that has yet to load the file. Takes `fd`. */
struct survey *survey_file(pid_t pid, int fd);

void survey_free(struct survey *survey);

typedef struct survey Survey;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Survey, survey_free)

/* Where the file has a function that it exports, in the process; or 0. */
u64 survey_function(const struct surveyed_file *file, const char *name);

static inline const struct surveyed_file *survey_at(const struct survey *survey, guint index)
{
	return &g_array_index(survey->files, struct surveyed_file, index);
}
