#include "recording/heap.h"

static const enum unit_kind units[HEAP_MEASURES] = { UNIT_ALLOCATED_BYTES, UNIT_LIVE_BYTES,
						     UNIT_PEAK_BYTES };

enum heap_measure heap_measure_of(const struct recording *recording)
{
	enum heap_measure measure = HEAP_MEASURES - 1;

	while (measure && recording_unit(recording).kind != units[measure])
		measure--;
	return measure;
}

bool heap_measure_by_name(const char *name, enum heap_measure *measure)
{
	g_autofree char *unit = g_strconcat(name, " bytes", NULL);

	for (*measure = 0; *measure < HEAP_MEASURES; ++*measure)
		if (unit_by_name(unit).kind == units[*measure])
			return true;
	return false;
}

void heap_set_measure(struct recording *recording, enum heap_measure measure)
{
	recording_set_unit(recording, units[measure]);
}

struct heap_amount heap_amount_of(const struct heap_row *row, enum heap_measure measure)
{
	return measure == HEAP_LIVE_BYTES ? (struct heap_amount){ row->live_count, row->live_bytes }
	       : measure == HEAP_PEAK_BYTES
		       ? (struct heap_amount){ row->peak_count, row->peak_bytes }
		       : (struct heap_amount){ row->allocated_count, row->allocated_bytes };
}

struct thread heap_thread_of(const struct heap_row *row)
{
	return (struct thread){ row->thread, (int32_t)row->pid,
				.script_name = row->script_name && *row->script_name
						       ? row->script_name
						       : NULL };
}

void heap_add_sample(struct recording *recording, const struct heap_row *row, uint64_t time_ns,
		     int64_t bytes)
{
	uint64_t slice_ns = recording->metadata.slice_ns,
		 count = MIN((uint64_t)MAX(bytes, 0), RECORDING_COUNT_MAX - recording->reported);
	struct thread thread = heap_thread_of(row);

	/* The bytes were allocated since the previous tick, so date them half a slice back. */
	if (count)
		recording_add_sample(
			recording,
			&(struct sample){ slice_ns ? (time_ns - MIN(time_ns, slice_ns / 2)) /
							     slice_ns * slice_ns
						   : 0,
					  recording_add_thread(recording, &thread), row->stack,
					  count });
}

void heap_select_measure(struct recording *recording, enum heap_measure measure)
{
	const GArray *rows = recording->trace.tables[TABLE_HEAP];

	recording_drop_samples_before(recording, G_MAXUINT64);
	recording->metadata.filtered_out = recording->metadata.slice_ns = 0;
	heap_set_measure(recording, measure);
	for (guint index = 0; index < rows->len; index++) {
		const struct heap_row *row = &g_array_index(rows, struct heap_row, index);

		heap_add_sample(recording, row, 0, heap_amount_of(row, measure).bytes);
	}
	recording->metadata.taken = recording->reported;
}

char *heap_format_bytes(int64_t bytes)
{
	static const char *const names[] = { "B", "KiB", "MiB", "GiB", "TiB" };
	double amount = (double)bytes;
	size_t unit = 0;

	for (; amount >= 1024 && unit + 1 < G_N_ELEMENTS(names); unit++)
		amount /= 1024;
	return g_strdup_printf("%.*f %s",
			       amount == (double)(int64_t)amount || amount >= 99.95 ? 0
			       : amount >= 9.995				    ? 1
										    : 2,
			       amount, names[unit]);
}

char *heap_describe_totals(const struct recording *recording)
{
	static const char *const words[HEAP_MEASURES] = { "allocated", "live", "at the peak" };
	const GArray *rows = recording->trace.tables[TABLE_HEAP];
	GString *text = g_string_new(recording->metadata.sample_bytes ? "about " : "");

	for (enum heap_measure measure = 0; measure < HEAP_MEASURES; measure++) {
		int64_t bytes = 0;

		for (guint index = 0; index < rows->len; index++)
			bytes = MIN(
				bytes + heap_amount_of(&g_array_index(rows, struct heap_row, index),
						       measure)
						.bytes,
				(int64_t)RECORDING_COUNT_MAX);

		g_autofree char *size = heap_format_bytes(bytes);

		if (bytes || measure != HEAP_PEAK_BYTES)
			g_string_append_printf(text, "%s%s %s", measure ? ", " : "", size,
					       words[measure]);
	}
	return g_string_free(text, false);
}
