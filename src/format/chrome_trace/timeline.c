#include "format/chrome_trace/timeline.h"

#include <inttypes.h>

#include "format/output/describe.h"
#include "format/output/json_text.h"

static void write_counters(const struct interval *row, struct trace_json *json)
{
	trace_json_begin_counter(json, row->pid, row->time_ns);
	fprintf(json->file, ",\"name\":\"percent\",\"args\":{\"cpu\":%.1f,\"io\":%.1f}}",
		describe_percent(row->running_ns, row->length_ns),
		describe_percent(row->io_ns, row->length_ns));
	trace_json_begin_counter(json, row->pid, row->time_ns);
	fprintf(json->file,
		",\"name\":\"memory\",\"args\":{\"rss\":%" PRIu64 ",\"data\":%" PRIu64
		",\"virtual\":%" PRIu64 "}}",
		row->rss_bytes, row->data_bytes, row->virtual_bytes);
	trace_json_begin_counter(json, row->pid, row->time_ns);
	fprintf(json->file,
		",\"name\":\"bytes\",\"args\":{\"read\":%" PRIu64 ",\"write\":%" PRIu64 "}}",
		row->read_bytes, row->write_bytes);
}

/* The stack as a JSON string, innermost frame first. `cache` owns the result. */
static const char *quote_stack(const struct view *view, const struct recording *recording,
			       uint32_t stack, GHashTable *cache)
{
	char *quoted = g_hash_table_lookup(cache, GUINT_TO_POINTER(stack));

	if (quoted)
		return quoted;

	g_autofree char *text = label_stack(view, recording, stack, "\n");

	quoted = json_text_quote(text);
	g_hash_table_insert(cache, GUINT_TO_POINTER(stack), quoted);
	return quoted;
}

void trace_timeline_write(const struct view *view, const struct recording *recording,
			  struct trace_json *json)
{
	g_autoptr(GHashTable) stacks = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	const struct timeline *timeline = &recording->timeline;

	for (guint index = 0; index < timeline->intervals->len; index++)
		write_counters(timeline_interval(timeline, index), json);
	for (guint index = 0; index < timeline->lifetimes->len; index++) {
		const struct thread_lifetime *lifetime = timeline_lifetime(timeline, index);
		g_autofree char *title =
			g_strdup_printf("%s (%d/%d), waits of %s", lifetime->name, lifetime->pid,
					lifetime->tid, lifetime->entry ?: "?");

		trace_json_name(json, lifetime->pid, TRACE_JSON_SIDE_TRACKS + index, "thread_name",
				title);
	}
	for (guint index = 0; index < timeline->waits->len; index++) {
		const struct thread_wait *wait = timeline_wait(timeline, index);
		g_autofree char *waker = json_text_quote(wait->waker);

		trace_json_begin_slice(json, timeline_lifetime(timeline, wait->lifetime)->pid,
				       TRACE_JSON_SIDE_TRACKS + wait->lifetime, wait->start_ns,
				       wait->end_ns - wait->start_ns);
		fprintf(json->file,
			",\"cat\":\"wait\",\"name\":\"%s\",\"args\":{\"stack\":%s,"
			"\"waker\":%s,\"waker_tid\":%d,\"waker_stack\":%s}}",
			activity_name(wait->activity),
			quote_stack(view, recording, wait->stack, stacks), waker, wait->waker_tid,
			quote_stack(view, recording, wait->waker_stack, stacks));
	}
}
