#include "format/chrome_trace/json.h"

#include <glib.h>
#include <inttypes.h>

#include "format/output/json_text.h"

static void begin_event(struct trace_json *json, char phase, int64_t pid)
{
	fprintf(json->file, "%s\n{\"ph\":\"%c\",\"pid\":%" PRId64, json->has_events ? "," : "",
		phase, pid);
	json->has_events = true;
}

static void write_microseconds(struct trace_json *json, const char *key, uint64_t time_ns)
{
	fprintf(json->file, ",\"%s\":%" PRIu64 ".%03d", key, time_ns / 1000, (int)(time_ns % 1000));
}

void trace_json_begin_counter(struct trace_json *json, int64_t pid, uint64_t time_ns)
{
	begin_event(json, 'C', pid);
	write_microseconds(json, "ts", time_ns);
}

void trace_json_begin_slice(struct trace_json *json, int64_t pid, int64_t track, uint64_t start_ns,
			    uint64_t length_ns)
{
	begin_event(json, 'X', pid);
	fprintf(json->file, ",\"tid\":%" PRId64, track);
	write_microseconds(json, "ts", start_ns);
	write_microseconds(json, "dur", length_ns);
}

void trace_json_name(struct trace_json *json, int64_t pid, int64_t track, const char *what,
		     const char *name)
{
	g_autofree char *quoted = json_text_quote(name);

	begin_event(json, 'M', pid);
	fprintf(json->file, ",\"tid\":%" PRId64 ",\"name\":\"%s\",\"args\":{\"name\":%s}}", track,
		what, quoted);
}
