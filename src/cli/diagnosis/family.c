#include "cli/diagnosis/family.h"

#include <unistd.h>

#include "base/clock.h"
#include "base/procfs.h"
#include "recording/text/amount.h"

#define INTERVAL_MIN_NS (200 * NS_PER_MS)
#define INTERVAL_MAX_NS (10 * NS_PER_SECOND)
/* A reading opens a file for each thread, so a large target is read less often. */
#define INTERVAL_PER_COST 200
#define READINGS_PER_SPAN 5

/* /proc counts in ticks of 10 ms, so less than this is rounding. */
#define BUSY_MIN_NS (50 * NS_PER_MS)
#define BUSY_MIN_PERCENT 1

struct member {
	pid_t pid;
	struct procfs_cpu_times times;
};

struct family {
	GArray *targets, *descendants; /* of struct member, at the last reading */
	uint64_t began_ns, read_ns, next_read_ns;
	uint64_t interval_max_ns;
	struct family_usage usage;
	GArray *history; /* of earlier values of `usage`, for family_recent_usage() */
};

static void add_member(GArray *members, pid_t pid)
{
	struct member member = { pid };

	if (procfs_cpu_times(pid, &member.times))
		g_array_append_val(members, member);
}

static bool is_alive(const struct member *member)
{
	return procfs_start_ticks(member->pid) == member->times.start_ticks;
}

/* This process, its helpers, and a sudo between it and a shell that is the target. */
static GArray *list_our_own(void)
{
	GArray *pids = g_array_new(false, false, sizeof(pid_t));

	g_array_append_vals(pids, &(pid_t){ getpid() }, 1);
	procfs_add_descendants_quickly(pids);
	for (pid_t pid = getppid(); pid > 0 && !procfs_list_has(pids, pid);
	     pid = procfs_parent_of(pid))
		g_array_append_val(pids, pid);
	return pids;
}

/* `known` may have been orphaned since, and can then no longer be found from the targets. */
static GArray *read_descendants(const GArray *targets, const GArray *known)
{
	GArray *members = g_array_new(false, false, sizeof(struct member));
	g_autoptr(GArray) pids = g_array_new(false, false, sizeof(pid_t));

	for (guint index = 0; index < targets->len; index++)
		g_array_append_val(pids, g_array_index(targets, struct member, index).pid);
	for (guint index = 0; known && index < known->len; index++)
		if (is_alive(&g_array_index(known, struct member, index)))
			g_array_append_val(pids, g_array_index(known, struct member, index).pid);
	procfs_add_descendants_quickly(pids);

	g_autoptr(GArray) ours = pids->len > targets->len ? list_our_own() : NULL;

	for (guint index = targets->len; ours && index < pids->len; index++)
		if (!procfs_list_has(ours, g_array_index(pids, pid_t, index)))
			add_member(members, g_array_index(pids, pid_t, index));
	return members;
}

static int64_t sum_with_reaped(const GArray *members)
{
	uint64_t sum_ns = 0;

	for (guint index = 0; index < members->len; index++) {
		const struct member *member = &g_array_index(members, struct member, index);

		sum_ns += member->times.own_ns + member->times.reaped_ns;
	}
	return (int64_t)sum_ns;
}

/* Returns the time of the children that they have reaped since the last reading. */
static uint64_t read_targets(struct family *family)
{
	uint64_t reaped_ns = 0;

	for (guint index = family->targets->len; index--;) {
		struct member *target = &g_array_index(family->targets, struct member, index);
		struct procfs_cpu_times now;

		if (!procfs_cpu_times(target->pid, &now) ||
		    now.start_ticks != target->times.start_ticks) {
			g_array_remove_index_fast(family->targets, index);
			continue;
		}
		family->usage.own_ns += now.own_ns - MIN(now.own_ns, target->times.own_ns);
		reaped_ns += now.reaped_ns - MIN(now.reaped_ns, target->times.reaped_ns);
		target->times = now;
	}
	return reaped_ns;
}

static void schedule(struct family *family, uint64_t start_ns)
{
	uint64_t now_ns = clock_now_ns();
	uint64_t interval_ns =
		CLAMP((now_ns - family->began_ns) / 4, INTERVAL_MIN_NS, family->interval_max_ns);

	family->read_ns = now_ns;
	family->next_read_ns = now_ns + MAX(interval_ns, (now_ns - start_ns) * INTERVAL_PER_COST);
	family->usage.descendants = MAX(family->usage.descendants, family->descendants->len);
}

/*
 * A process that is reaped hands its time to its parent, so the sum over the family only grows.
 * Parents are read first, so that such time is missed rather than counted twice.
 */
static void read_again(struct family *family)
{
	uint64_t start_ns = clock_now_ns(), reaped_ns = read_targets(family);
	g_autoptr(GArray) before = family->descendants;

	family->descendants = read_descendants(family->targets, before);

	int64_t growth_ns =
		(int64_t)reaped_ns + sum_with_reaped(family->descendants) - sum_with_reaped(before);

	family->usage.descendants_ns += MAX(growth_ns, 0);
	family->usage.has_short_lived |= reaped_ns > 0;
	family->usage.elapsed_ns += start_ns - family->read_ns;
	schedule(family, start_ns);
}

struct family *family_new(const GArray *pids)
{
	struct family *family = g_new0(struct family, 1);

	family->began_ns = clock_now_ns();
	family->interval_max_ns = INTERVAL_MAX_NS;
	family->history = g_array_new(false, true, sizeof(struct family_usage));
	g_array_set_size(family->history, 1);
	family->targets = g_array_new(false, false, sizeof(struct member));
	for (guint index = 0; index < pids->len; index++)
		add_member(family->targets, g_array_index(pids, pid_t, index));
	family->descendants = read_descendants(family->targets, NULL);
	schedule(family, family->began_ns);
	return family;
}

void family_free(struct family *family)
{
	g_array_unref(family->targets);
	g_array_unref(family->descendants);
	g_array_unref(family->history);
	g_free(family);
}

void family_poll(struct family *family)
{
	if (clock_now_ns() >= family->next_read_ns)
		read_again(family);
}

struct family_usage family_usage(struct family *family, bool read_now)
{
	if (read_now)
		read_again(family);
	return family->usage;
}

void family_restart(struct family *family)
{
	family->usage = (struct family_usage){ .descendants = family->descendants->len };
}

struct family_usage family_recent_usage(struct family *family, uint64_t span_ns)
{
	GArray *history = family->history;
	struct family_usage usage = family->usage;

	family->interval_max_ns =
		CLAMP(span_ns / READINGS_PER_SPAN, INTERVAL_MIN_NS, INTERVAL_MAX_NS);
	if (g_array_index(history, struct family_usage, history->len - 1).elapsed_ns <
	    usage.elapsed_ns)
		g_array_append_val(history, usage);
	while (history->len > 2 &&
	       usage.elapsed_ns - g_array_index(history, struct family_usage, 1).elapsed_ns >=
		       span_ns)
		g_array_remove_index(history, 0);

	const struct family_usage *first = &g_array_index(history, struct family_usage, 0);

	usage.own_ns -= first->own_ns;
	usage.descendants_ns -= first->descendants_ns;
	usage.elapsed_ns -= first->elapsed_ns;
	return usage;
}

struct family_usage family_lifetime_usage(const struct family *family)
{
	struct family_usage usage = { .descendants_ns = sum_with_reaped(family->descendants),
				      .descendants = family->descendants->len };

	for (guint index = 0; index < family->targets->len; index++)
		usage.own_ns += g_array_index(family->targets, struct member, index).times.own_ns;
	return usage;
}

enum family_verdict family_judge(const struct family_usage *usage)
{
	if (usage->descendants_ns < MAX(BUSY_MIN_NS, usage->elapsed_ns * BUSY_MIN_PERCENT / 100) ||
	    usage->descendants_ns < usage->own_ns / 2)
		return FAMILY_QUIET;
	return usage->descendants_ns >= 2 * usage->own_ns ? FAMILY_DOES_THE_WORK
							  : FAMILY_SHARES_WORK;
}

char *family_describe_count(const struct family_usage *usage)
{
	g_autofree char *counted = amount_counted(usage->descendants, "child process");

	if (!usage->descendants)
		return g_strdup("short-lived child processes");
	return usage->has_short_lived
		       ? g_strdup_printf("child processes (%u at a time)", usage->descendants)
		       : g_steal_pointer(&counted);
}

char *family_describe_times(const struct family_usage *usage, const char *when)
{
	struct unit unit = unit_of_kind(UNIT_CPU_NS);
	g_autofree char *theirs = amount_in_unit(unit, usage->descendants_ns),
			*own = amount_in_unit(unit, usage->own_ns);

	return g_strdup_printf("%s of CPU time %s, against %s in the target", theirs, when, own);
}
