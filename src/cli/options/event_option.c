#include "cli/options/event_option.h"

#include <linux/perf_event.h>
#include <string.h>

#include "abi/platform.h"
#include "cli/options/messages.h"

#define FORMS "syscall:NAME, tracepoint:NAME, uprobe:LIBRARY:FUNCTION and usdt:[FILE:]PROVIDER:NAME"
#define USDT_ARGUMENT_LIMIT 12

static const struct {
	const char *name;
	uint32_t type;
	uint64_t number;
	uint64_t every; /* the default period; prime, to avoid aliasing with a loop */
} counters[] = {
	{ "page-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS, 1 },
	{ "minor-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MIN, 1 },
	{ "major-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MAJ, 1 },
	{ "context-switches", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES, 1 },
	{ "cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES, 3000017 },
	{ "instructions", PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS, 3000017 },
	{ "branches", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS, 1000003 },
	{ "branch-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES, 20011 },
	{ "cache-references", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_REFERENCES, 100003 },
	{ "cache-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES, 20011 },
};

static const struct {
	const char *name;
	uint32_t number;
} system_calls[] = {
#include <system_calls.h>
};

static bool parse_counter(struct event *event, GError **error)
{
	g_autoptr(GString) names = g_string_new(NULL);

	for (size_t index = 0; index < G_N_ELEMENTS(counters); index++) {
		if (g_str_equal(event->text, counters[index].name)) {
			event->type = counters[index].type;
			event->number = counters[index].number;
			event->every = counters[index].every;
			return true;
		}
		g_string_append_printf(names, "%s, ", counters[index].name);
	}
	return usage_error(error, "there is no event '%s'\nThe events are %s" FORMS ".",
			   event->text, names->str);
}

static bool parse_system_call(struct event *event, const char *name, GError **error)
{
	event->kind = EVENT_SYSTEM_CALL;
	for (size_t index = 0; index < G_N_ELEMENTS(system_calls); index++) {
		if (g_str_equal(name, system_calls[index].name)) {
			event->number = system_calls[index].number;
			return true;
		}
	}
	return usage_error(error, "there is no system call '%s'\n'man syscalls' lists them.", name);
}

static bool parse_name(struct event *event, GError **error)
{
	char **parts = event->parts;
	guint count = g_strv_length(parts);
	const char *kind =
		count && !g_strv_contains((const char *const *)parts, "") ? parts[0] : "";

	event->name = count ? parts[count - 1] : NULL;
	if (g_str_equal(kind, "syscall") && count == 2)
		return parse_system_call(event, parts[1], error);
	if (g_str_equal(kind, "tracepoint") && count == 3 &&
	    g_str_has_prefix(parts[2], "sys_enter_"))
		return parse_system_call(event, parts[2] + strlen("sys_enter_"), error);
	if (g_str_equal(kind, "tracepoint") && (count == 2 || count == 3)) {
		event->kind = EVENT_TRACEPOINT;
	} else if (g_str_equal(kind, "uprobe") && count == 3) {
		event->kind = EVENT_FUNCTION;
		event->file = parts[1];
	} else if (g_str_equal(kind, "usdt") && (count == 3 || count == 4)) {
		event->kind = EVENT_USDT;
		event->file = count == 4 ? parts[1] : NULL;
		event->provider = parts[count - 2];
	} else {
		return parse_counter(event, error);
	}
	return true;
}

bool event_option_parse(struct event *event, const char *text, const char *weight, uint64_t every,
			GError **error)
{
	guint64 argument;

	*event = (struct event){ text, .every = 1, .weight_argument = -1,
				 .parts = g_strsplit(text, ":", -1) };
	if (!parse_name(event, error))
		return false;
	event->every = every ?: event->every;
	if (!weight)
		return true;
	if (event->kind == EVENT_COUNTER)
		return usage_error(
			error, "%s has no arguments to weigh by\n--weight is for " FORMS ".", text);
	if (every)
		return usage_error(error, "-c and --weight conflict\nGive one or the other.");

	int limit = event->kind == EVENT_USDT ? USDT_ARGUMENT_LIMIT : PLATFORM_REGISTER_ARGUMENTS;

	if (!g_str_has_prefix(weight, "arg") ||
	    !g_ascii_string_to_unsigned(weight + strlen("arg"), 10, 0, limit - 1, &argument, NULL))
		return usage_error(error, "--weight takes arg0 to arg%d, not '%s'", limit - 1,
				   weight);
	event->weight_argument = (int)argument;
	return true;
}

void event_option_clear(struct event *event)
{
	g_clear_pointer(&event->parts, g_strfreev);
}
