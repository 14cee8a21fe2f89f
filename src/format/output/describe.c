#include "format/output/describe.h"

#include "recording/heap.h"
#include "recording/text/alert.h"
#include "recording/text/loss_wording.h"
#include "recording/text/trace_summary.h"
#include "recording/transform/range.h"

const char *describe_title(const struct recording *recording)
{
	return recording->metadata.target ?: "profile";
}

/* Totals of calls, lines, objects and allocations cover the whole capture, whatever the range. */
static uint64_t duration_of_totals(const struct recording *recording)
{
	for (enum trace_table table = 0; table < TRACE_TABLES; table++)
		if (recording->trace.tables[table]->len &&
		    (trace_layouts[table].key_columns || table == TABLE_HEAP))
			return recording->metadata.duration_ns;
	return range_length_ns(range_of_recording(recording));
}

char *describe_amount(const struct recording *recording, uint64_t count)
{
	return recording_is(recording, RECORDING_DUMP)
		       ? amount_counted(count, "thread")
		       : amount_in_unit(recording_unit(recording), count);
}

char *describe_capture(const struct recording *recording)
{
	const struct metadata *metadata = &recording->metadata;
	GString *text = g_string_new(NULL);

	if (metadata->duration_ns)
		g_string_append_printf(text, " in %.1f s",
				       (double)duration_of_totals(recording) / 1e9);
	if (metadata->period_ns && recording_counts_samples(recording))
		g_string_append_printf(text, " at %.5g Hz", 1e9 / (double)metadata->period_ns);
	for (guint index = 0; index < recording->runtimes->len; index++)
		g_string_append_printf(text, "%s%s", index ? ", " : "; ",
				       (const char *)recording->runtimes->pdata[index]);
	return g_string_free(text, false);
}

/* A thread that changes its name has several entries in the recording. */
static guint count_sampled_threads(const struct recording *recording)
{
	g_autoptr(GHashTable) tids = g_hash_table_new(NULL, NULL);

	for (guint index = 0; index < recording->samples->len; index++) {
		uint32_t thread = recording_sample(recording, index)->thread;

		g_hash_table_add(tids, GINT_TO_POINTER(recording_thread(recording, thread)->tid));
	}
	return g_hash_table_size(tids);
}

static char *describe_sum(const struct recording *recording)
{
	struct unit unit = recording_unit(recording);
	g_autofree char *amount = describe_amount(recording, recording->reported),
			*subject = amount_subject(unit);
	GString *text = g_string_new(amount);

	if (unit.scale != SCALE_OTHER && unit.type_length < strlen(unit.name))
		g_string_append_printf(text, " of %s", subject);
	else if (unit.kind == UNIT_EVENTS && recording->metadata.event)
		g_string_append_printf(text, " (%s)", recording->metadata.event);

	/* These add up over threads, to more than the capture lasted. */
	guint threads = unit.kind == UNIT_WALL_US || unit.kind == UNIT_OFF_CPU_US
				? count_sampled_threads(recording)
				: 0;
	g_autofree char *counted = amount_counted(threads, "thread");

	if (threads > 1)
		g_string_append_printf(text, " across %s", counted);
	return g_string_free(text, false);
}

char *describe_totals(const struct recording *recording)
{
	g_autofree char *rest = describe_capture(recording);
	g_autofree char *sum = recording_is(recording, RECORDING_ALLOC)
				       ? heap_describe_totals(recording)
			       : recording_has_trace(recording) ? trace_describe_counts(recording)
								: describe_sum(recording);

	return g_strconcat(sum, rest, NULL);
}

static void clear_warning(void *pointer)
{
	struct warning *warning = pointer;

	g_free(warning->text);
	g_free(warning->command);
}

/* Keeps the list in order of level, and within a level, of falling `share`. Takes the strings. */
static void insert_warning(GArray *warnings, struct warning warning)
{
	guint at = warnings->len;

	for (; at; at--) {
		const struct warning *before = &g_array_index(warnings, struct warning, at - 1);

		if (before->level < warning.level ||
		    (before->level == warning.level && before->share >= warning.share))
			break;
	}
	g_array_insert_val(warnings, at, warning);
}

static char *describe_filter(const struct recording *recording)
{
	const struct metadata *metadata = &recording->metadata;
	g_autofree char *amount = describe_amount(recording, metadata->filtered_out);
	g_autofree char *share =
		amount_share(metadata->filtered_out, recording->reported + metadata->filtered_out);

	return g_strdup_printf("%s leaves out %s (%s).%s", metadata->filter, amount, share,
			       recording->losses->len ? " Losses are those of the whole capture."
						      : "");
}

GArray *describe_ranked_warnings(const struct recording *recording)
{
	GArray *warnings = g_array_new(false, false, sizeof(struct warning));

	g_array_set_clear_func(warnings, clear_warning);
	if (!recording->metadata.complete)
		insert_warning(warnings,
			       (struct warning){ WARNING_MAJOR,
						 g_strdup("The capture was cut short, or is still "
							  "going on: its last second is missing."),
						 .share = -1 });
	if (recording->metadata.filter)
		insert_warning(warnings, (struct warning){ WARNING_NOTE, describe_filter(recording),
							   .share = -1 });
	for (guint index = 0; index < recording->losses->len; index++) {
		const struct loss *loss = &g_array_index(recording->losses, struct loss, index);
		bool is_major = loss_wording_is_major(recording, loss);

		insert_warning(warnings,
			       (struct warning){ is_major ? WARNING_MAJOR : WARNING_MINOR,
						 loss_wording_describe(recording, loss),
						 .share = loss_wording_share(recording, loss) });
	}
	for (guint index = 0; index < recording->notes->len; index++) {
		const char *note = recording->notes->pdata[index];
		struct warning warning = { WARNING_ALERT, .share = -1 };

		if (!alert_parse(note, &warning.text, &warning.command))
			warning = (struct warning){ WARNING_NOTE, g_strdup(note), .share = -1 };
		insert_warning(warnings, warning);
	}
	return warnings;
}

/* Other tools' files often have a library's path only from its package on. */
static bool lacks_full_paths(const struct recording *recording)
{
	for (uint32_t id = 0; id < recording->frames->len; id++) {
		const struct frame *frame = recording_frame(recording, id);

		if (frame->is_own && frame_is_script(frame) &&
		    (frame->path ?: frame->file)[0] != '/')
			return true;
	}
	return false;
}

const char *describe_own_code_doubt(const struct recording *recording)
{
	if (!recording_is(recording, RECORDING_IMPORTED) || recording->metadata.view.own ||
	    !lacks_full_paths(recording))
		return NULL;
	return "This file lacks full paths, so libraries may count as own code. Say which files "
	       "are yours with --own PATH.";
}

char *describe_warning(const struct warning *warning)
{
	return g_strjoin(" Try: ", warning->text, warning->command, NULL);
}

GPtrArray *describe_warnings(const struct recording *recording)
{
	g_autoptr(GArray) warnings = describe_ranked_warnings(recording);
	GPtrArray *lines = g_ptr_array_new_with_free_func(g_free);

	for (guint index = 0; index < warnings->len; index++)
		g_ptr_array_add(lines,
				describe_warning(&g_array_index(warnings, struct warning, index)));
	return lines;
}

char *describe_side(const struct comparison *comparison, enum side side,
		    char *(*word_totals)(const struct recording *recording))
{
	g_autofree char *totals = word_totals(comparison->recordings[side]);

	return g_strdup_printf("%s %s, %s",
			       side == SIDE_BEFORE ? "Before:" : "After: ", comparison->names[side],
			       totals);
}

const char *describe_scale(const struct comparison *comparison)
{
	return comparison->absolute ? "Percentages are of the total before."
				    : "Percentages are of each profile's own total.";
}
