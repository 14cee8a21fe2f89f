/* Writes the JSON of single events in a Chrome trace's "traceEvents" list. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* The first id, above any tid, of tracks for slices that would not nest with a thread's own. */
#define TRACE_JSON_SIDE_TRACKS (1 << 23)

/*
 * Perfetto drops slices that nest deeper than this (SliceTracker::kMaxDepth), and their end events
 * then close outer slices of the same name. A marker on the last level replaces all deeper ones.
 */
#define TRACE_JSON_DEPTH_MAX 512
#define TRACE_JSON_TOO_DEEP "\"[too deep]\""

struct trace_json {
	FILE *file;
	bool has_events;
};

/* These two leave the object open: the caller adds members, each after a comma, and the "}". */
void trace_json_begin_counter(struct trace_json *json, int64_t pid, uint64_t time_ns);
void trace_json_begin_slice(struct trace_json *json, int64_t pid, int64_t track, uint64_t start_ns,
			    uint64_t length_ns);

/* Writes a metadata event. `what` is "thread_name" or "process_name". */
void trace_json_name(struct trace_json *json, int64_t pid, int64_t track, const char *what,
		     const char *name);
