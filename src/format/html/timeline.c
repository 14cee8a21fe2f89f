#include "format/html/timeline.h"

#include "format/html/numbers.h"

#define NS_PER_US 1000

struct wait_nodes {
	uint32_t own, waker; /* the latter under the waker's name */
};

static struct wait_nodes nodes_of(struct tree *tree, const struct timeline *timeline,
				  const struct thread_wait *wait)
{
	return (struct wait_nodes){ tree_add_stack(
					    tree, timeline_lifetime(timeline, wait->lifetime)->name,
					    wait->stack),
				    tree_add_stack(tree, wait->waker ?: "", wait->waker_stack) };
}

static void add_number(struct json_object *object, const char *key, uint64_t value)
{
	json_object_object_add(object, key, json_object_new_uint64(value));
}

struct json_object *html_timeline_describe(struct tree *tree, const struct recording *recording)
{
	const struct timeline *timeline = &recording->timeline;
	struct json_object *data = json_object_new_object(), *lifetimes = json_object_new_array();

	for (guint index = 0; index < timeline->waits->len; index++)
		nodes_of(tree, timeline, timeline_wait(timeline, index));
	for (guint index = 0; index < timeline->lifetimes->len; index++) {
		const struct thread_lifetime *lifetime = timeline_lifetime(timeline, index);
		struct json_object *entry = json_object_new_object(),
				   *times = json_object_new_array();

		for (enum activity activity = 0; activity < ACTIVITIES; activity++)
			json_object_array_add(
				times, json_object_new_uint64(lifetime->ns[activity] / NS_PER_US));
		add_number(entry, "pid", lifetime->pid);
		add_number(entry, "tid", lifetime->tid);
		json_object_object_add(entry, "name", json_object_new_string(lifetime->name));
		json_object_object_add(entry, "entry",
				       json_object_new_string(lifetime->entry ?: ""));
		json_object_object_add(entry, "totals", times);
		json_object_array_add(lifetimes, entry);
	}
	json_object_object_add(data, "lives", lifetimes);
	add_number(data, "minWait", recording->metadata.min_wait_ns / NS_PER_US);
	add_number(data, "intervalCount", timeline->intervals->len);
	add_number(data, "spanCount", timeline->spans->len);
	add_number(data, "waitCount", timeline->waits->len);
	return data;
}

static void add_all(struct html_numbers *list, const uint64_t *values, size_t count, uint64_t unit)
{
	for (size_t index = 0; index < count; index++)
		html_numbers_add(list, values[index] / unit);
}

void html_timeline_write(struct tree *tree, const struct recording *recording,
			 const uint32_t *numbers, FILE *file)
{
	const struct timeline *timeline = &recording->timeline;
	struct html_numbers list = html_numbers_begin("timeline-numbers", file);

	for (guint index = 0; index < timeline->intervals->len; index++) {
		const struct interval *row = timeline_interval(timeline, index);

		add_all(&list,
			(uint64_t[]){ row->time_ns, row->length_ns, row->running_ns, row->io_ns },
			4, NS_PER_US);
		add_all(&list,
			(uint64_t[]){ row->pid, row->rss_bytes, row->data_bytes, row->virtual_bytes,
				      row->read_bytes, row->write_bytes },
			6, 1);
	}
	for (guint index = 0; index < timeline->spans->len; index++) {
		const struct thread_span *span = timeline_span(timeline, index);

		html_numbers_add(&list, span->lifetime);
		html_numbers_add(&list, span->start_ns / NS_PER_US);
		add_all(&list, span->ns, ACTIVITIES, NS_PER_US);
	}
	for (guint index = 0; index < timeline->waits->len; index++) {
		const struct thread_wait *wait = timeline_wait(timeline, index);
		struct wait_nodes nodes = nodes_of(tree, timeline, wait);

		add_all(&list,
			(uint64_t[]){ wait->lifetime, wait->activity, numbers[nodes.own],
				      numbers[nodes.waker], wait->waker_tid },
			5, 1);
		add_all(&list,
			(uint64_t[]){ wait->start_ns, wait->woken_ns - wait->start_ns,
				      wait->end_ns - wait->woken_ns },
			3, NS_PER_US);
	}
	html_numbers_end(&list);
}
