#include "format/html/timeline.h"

#include "format/html/numbers.h"
#include "recording/state/state.h"

#define NS_PER_US 1000

struct wait_nodes {
	uint32_t own, waker; /* `waker` is rooted at the waker's thread name */
};

static struct wait_nodes nodes_of(struct tree *tree, const struct timeline *timeline,
				  const struct thread_wait *wait)
{
	const char *name = thread_lifetime_shown_name(timeline_lifetime(timeline, wait->lifetime));

	return (struct wait_nodes){ tree_add_stack(tree, name, wait->stack),
				    tree_add_stack(tree, wait->waker ?: "", wait->waker_stack) };
}

static void add_state(struct json_object *states, struct state_info info)
{
	struct json_object *entry = json_object_new_object();

	json_add_text(entry, "id", info.name);
	json_add_text(entry, "title", info.title);
	json_add_text(entry, "phrase", info.phrase);
	json_add_text(entry, "colour", info.color);
	json_object_array_add(states, entry);
}

/* Each enum state, then sleeps that have no stack to tell their reason, then idleness. */
static void add_states(struct json_object *data, const struct recording *recording)
{
	static const struct state_info short_waits = { "short", "Short waits",
						       "in waits too short to have a stack",
						       "#b4bac4" };
	static const int of_activity[ACTIVITIES] = {
		[ACTIVITY_RUNNING] = STATE_RUNNING, [ACTIVITY_RUNNABLE] = STATE_PREEMPTED,
		[ACTIVITY_IO] = STATE_DISK,	    [ACTIVITY_GIL] = STATE_INTERPRETER_LOCK,
		[ACTIVITY_SLEEPING] = STATES,
	};
	g_autoptr(StateClassifier) classifier = state_classifier_new(recording);
	struct json_object *states = json_object_new_array(), *indexes = json_object_new_array();

	for (enum state state = 0; state < STATES; state++) {
		struct state_info info = *state_info(state);

		info.title = state_title(classifier, state);
		info.phrase = state_phrase(classifier, state);
		add_state(states, info);
	}
	add_state(states, short_waits);
	add_state(states, state_idle_info);
	for (enum activity activity = 0; activity < ACTIVITIES; activity++)
		json_object_array_add(indexes, json_object_new_int(of_activity[activity]));
	json_object_object_add(data, "states", states);
	json_object_object_add(data, "activityStates", indexes);
}

struct json_object *html_timeline_json(struct tree *tree, const struct recording *recording)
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
		json_add_count(entry, "pid", lifetime->pid);
		json_add_count(entry, "tid", lifetime->tid);
		json_add_text(entry, "name", lifetime->name);
		if (thread_lifetime_shown_name(lifetime) != lifetime->name)
			json_add_text(entry, "scriptName", lifetime->script_name);
		json_add_text(entry, "entry", lifetime->entry ?: "");
		json_object_object_add(entry, "totals", times);
		json_object_array_add(lifetimes, entry);
	}
	json_object_object_add(data, "lives", lifetimes);
	add_states(data, recording);
	json_add_count(data, "minWait", recording->metadata.min_wait_ns / NS_PER_US);
	json_add_count(data, "intervalCount", timeline->intervals->len);
	json_add_count(data, "spanCount", timeline->spans->len);
	json_add_count(data, "waitCount", timeline->waits->len);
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
	g_autoptr(StateClassifier) classifier = state_classifier_new(recording);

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
		struct classified found = state_of_wait(classifier, wait);

		add_all(&list,
			(uint64_t[]){ wait->lifetime, wait->activity, found.state,
				      found.is_set_aside, numbers[nodes.own], numbers[nodes.waker],
				      wait->waker_tid },
			7, 1);
		add_all(&list,
			(uint64_t[]){ wait->start_ns, wait->woken_ns - wait->start_ns,
				      wait->end_ns - wait->woken_ns },
			3, NS_PER_US);
	}
	html_numbers_end(&list);
}
