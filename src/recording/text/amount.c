#include "recording/text/amount.h"

#include <inttypes.h>

#include "recording/heap.h"

char *amount_number(uint64_t number)
{
	GString *text = g_string_new(NULL);

	g_string_printf(text, "%" PRIu64, number);
	for (gssize at = (gssize)text->len - 3; at > 0; at -= 3)
		g_string_insert_c(text, at, ',');
	return g_string_free(text, false);
}

char *amount_counted(uint64_t count, const char *noun)
{
	g_autofree char *number = amount_number(count);
	const char *ending = g_str_has_suffix(noun, "s") ? "es" : "s";

	return g_strconcat(number, " ", noun, count == 1 ? "" : ending, NULL);
}

static char *format_nanoseconds(double amount)
{
	static const char *const units[] = { "ns", "us", "ms", "s" };
	size_t unit = 0;

	for (; amount >= 999.5 && unit + 1 < G_N_ELEMENTS(units); unit++)
		amount /= 1000;
	return g_strdup_printf("%.*f %s",
			       !unit || amount >= 99.95 ? 0
			       : amount >= 9.995	? 1
							: 2,
			       amount, units[unit]);
}

char *amount_duration(int64_t length_ns)
{
	return format_nanoseconds((double)length_ns);
}

char *amount_in_unit(struct unit unit, uint64_t count)
{
	static const double scales_ns[] = { [SCALE_NANOSECONDS] = 1,
					    [SCALE_MICROSECONDS] = 1e3,
					    [SCALE_MILLISECONDS] = 1e6,
					    [SCALE_SECONDS] = 1e9 };
	static const char *const nouns[UNIT_OTHER + 1] = {
		[UNIT_SAMPLES] = "sample", [UNIT_EVENTS] = "event", [UNIT_OBJECTS] = "object"
	};

	if (unit_is_time(unit))
		return count ? format_nanoseconds((double)count * scales_ns[unit.scale])
			     : g_strdup("0 s");
	if (unit.scale == SCALE_BYTES)
		return heap_format_bytes((int64_t)MIN(count, G_MAXINT64));
	if (nouns[unit.kind])
		return amount_counted(count, nouns[unit.kind]);

	g_autofree char *number = amount_number(count);

	return g_strconcat(number, " ", unit.name, NULL);
}

char *amount_share(uint64_t part, uint64_t whole)
{
	double percent = whole ? 100.0 * (double)part / (double)whole : 0;

	if (percent > 0 && percent < 0.1)
		return g_strdup("<0.1%");
	if (percent >= 99.5 && part < whole)
		return g_strdup_printf("%.1f%%", MIN(percent, 99.9));
	return g_strdup_printf("%.*f%%", percent > 0 && percent < 9.95, percent);
}

char *amount_subject(struct unit unit)
{
	static const char *const subjects[UNIT_OTHER + 1] = {
		[UNIT_CPU_US] = "CPU time",	     [UNIT_CPU_NS] = "CPU time",
		[UNIT_WALL_US] = "wall time",	     [UNIT_OFF_CPU_US] = "waiting time",
		[UNIT_SELF_NS] = "time in calls",    [UNIT_IMPORT_NS] = "import time",
		[UNIT_PAUSE_NS] = "collection time", [UNIT_ALLOCATED_BYTES] = "allocated memory",
		[UNIT_LIVE_BYTES] = "live memory",   [UNIT_PEAK_BYTES] = "memory at the peak",
	};

	if (subjects[unit.kind])
		return g_strdup(subjects[unit.kind]);
	return unit.scale == SCALE_OTHER ? g_strdup(unit.name)
					 : g_strndup(unit.name, unit.type_length);
}
