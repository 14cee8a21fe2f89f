#include "format/input/counts.h"

#include "format/input/readers.h"

#include <math.h>

#define DIGITS "0123456789"
#define MILLION 1000000

enum count_form counts_parse(const char *text, struct folded_line *line)
{
	size_t digits = strspn(text, DIGITS);
	const char *rest = text + digits;

	line->count = g_ascii_strtoull(text, NULL, 10);
	line->fraction = 0;
	if (!*rest)
		return digits ? COUNT_WHOLE : COUNT_INVALID;
	if (!g_ascii_isdigit(text[*text == '.']) || rest[strspn(rest, DIGITS ".eE+-")])
		return COUNT_INVALID;

	char *end;
	double value = g_ascii_strtod(text, &end);

	if (*end)
		return COUNT_INVALID;
	value = MIN(value, 2.0 * RECORDING_COUNT_MAX);
	line->count = (uint64_t)value;
	line->fraction = value - floor(value);
	return *text >= '1' && digits <= 3 && *rest == '.' && strlen(rest + 1) == 3 &&
			       strspn(rest + 1, DIGITS) == 3
		       ? COUNT_MAYBE_GROUPED
		       : COUNT_DECIMAL;
}

/* Sorts so that stacks with the same outer frames are adjacent. */
static int compare_stacks(const void *one_pointer, const void *other_pointer)
{
	const char *one = ((const struct folded_line *)one_pointer)->stack;
	const char *other = ((const struct folded_line *)other_pointer)->stack;

	for (; *one && *one == *other; one++)
		other++;
	return (*one == ';' ? 1 : 2 * (uint8_t)*one) - (*other == ';' ? 1 : 2 * (uint8_t)*other);
}

static double total_of(const GArray *lines)
{
	double total = 0;

	for (guint index = 0; index < lines->len; index++) {
		const struct folded_line *line = &g_array_index(lines, struct folded_line, index);

		total += (double)line->count + line->fraction;
	}
	return total;
}

/* Whether the mean count of a stack is below 1, as with seconds. The lines are sorted. */
static bool is_mostly_fractions(const GArray *lines)
{
	guint stacks = 0;

	for (guint index = 0; index < lines->len; index++) {
		const struct folded_line *line = &g_array_index(lines, struct folded_line, index);

		stacks += !index || !g_str_equal(line[-1].stack, line->stack);
	}
	return total_of(lines) < stacks;
}

/* Carries each rounding error to the next line, so no flame graph box is off by more than 1. */
static void round_in_order(GArray *lines, uint64_t scale)
{
	double carried = 0;

	for (guint index = 0; index < lines->len; index++) {
		struct folded_line *line = &g_array_index(lines, struct folded_line, index);
		double exact = carried + line->fraction * (double)scale;
		double rounded = MAX(floor(exact + 0.5), 0);

		line->count = line->count * scale + (uint64_t)rounded;
		line->fraction = 0;
		carried = exact - rounded;
	}
}

static bool scale_to_millionths(GArray *lines, struct recording *recording, const char *note,
				GError **error)
{
	if (total_of(lines) * MILLION >= (double)RECORDING_COUNT_MAX)
		return input_error(
			error, "its counts are too large for millionths, which another file needs\n"
			       "Scale the files' counts to one unit.");
	round_in_order(lines, MILLION);
	recording_set_unit_by_name(recording, "millionths");
	recording->metadata.period_ns = 0;
	recording_add_note(recording, note);
	return true;
}

bool counts_round(GArray *lines, struct recording *recording, struct import_batch *batch,
		  GError **error)
{
	struct import_batch alone = { 0 };
	bool has_fractions = false;

	batch = batch ?: &alone;
	for (guint index = 0; index < lines->len; index++)
		has_fractions |= g_array_index(lines, struct folded_line, index).fraction > 0;
	if (has_fractions)
		g_array_sort(lines, compare_stacks);

	/* Whole counts with a sampling rate are known to be samples. */
	bool may_scale = recording_counts_samples(recording) &&
			 (has_fractions || !recording->metadata.period_ns);

	if (may_scale && has_fractions && is_mostly_fractions(lines)) {
		batch->in_millionths = true;
		return scale_to_millionths(
			lines, recording,
			"The file's counts average less than 1, so they are shown in millionths.",
			error);
	}
	if (may_scale && batch->in_millionths)
		return scale_to_millionths(
			lines, recording,
			"Counts are shown in millionths, since one file's average less than 1.",
			error);
	batch->has_unscaled |= may_scale;
	if (has_fractions) {
		round_in_order(lines, 1);
		recording_add_note(recording, "The file's counts have fractions. Each stack's is "
					      "rounded up or down, so that the total is kept.");
	}
	return true;
}
