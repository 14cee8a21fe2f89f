#include "inject/shim_config.h"

#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/procfs.h"
#include "counters/clock.h"
#include "inject/shim_file.h"

#define CLOCK_SOURCE "/sys/devices/system/clocksource/clocksource0/available_clocksource"
#define CALIBRATION_US 5000
#define CLOCK_TRIES 8

struct instant {
	u64 ticks, ns;
};

/* Of several readings, returns the pair that was read closest together. */
static struct instant read_both_clocks(void)
{
	struct instant best = { 0 };
	u64 narrowest = G_MAXUINT64;

	for (int attempt = 0; attempt < CLOCK_TRIES; attempt++) {
		u64 before = counters_ticks(), ns = clock_now_ns(),
		    width = counters_ticks() - before;

		if (width < narrowest)
			best = (struct instant){ before + width / 2, ns };
		narrowest = MIN(narrowest, width);
	}
	return best;
}

static void start_clock(struct shim_options *options)
{
	g_autofree char *sources = NULL;
	struct instant first = read_both_clocks();

	options->origin_ns = first.ns;
	options->settings.clock = (struct shim_clock){ first.ns };
	/* The kernel drops the TSC from this list if it is unstable, or differs between CPUs. */
	if (!g_file_get_contents(CLOCK_SOURCE, &sources, NULL, NULL) || !strstr(sources, "tsc "))
		return;
	g_usleep(CALIBRATION_US);

	struct instant second = read_both_clocks();

	options->settings.clock =
		(struct shim_clock){ first.ticks, (u64)(0x1p32 * (double)(second.ns - first.ns) /
							(double)(second.ticks - first.ticks)) };
}

static void add_patterns(GString *all, char sign, const GPtrArray *patterns)
{
	for (guint index = 0; patterns && index < patterns->len; index++)
		g_string_append_c(
			g_string_append(g_string_append_c(all, sign), patterns->pdata[index]),
			'\0');
}

/* Before Linux 5.9, /proc has no count, so any number of filters gives 1. */
static u32 count_filters(pid_t tid)
{
	g_autofree char *count = procfs_status(tid, "Seccomp_filters");
	g_autofree char *mode = count ? NULL : procfs_status(tid, "Seccomp");

	return count ? g_ascii_strtoull(count, NULL, 10) : mode && !g_str_equal(mode, "0");
}

bool shim_config_prepare(struct shim_options *options, bool needs_shim, GError **error)
{
	struct shim_settings *settings = &options->settings;
	g_autoptr(GString) patterns = g_string_new(NULL);
	u64 name;

	add_patterns(patterns, '+', options->only);
	add_patterns(patterns, '-', options->skip);
	if (patterns->len > SHIM_PATTERN_BYTES - 16) {
		g_set_error(error, G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE,
			    "--only and --skip come to over %d bytes\nUse fewer patterns, with *.",
			    SHIM_PATTERN_BYTES - 16);
		return false;
	}
	*settings = (struct shim_settings){ sizeof(*settings),
					    options->counted,
					    options->hooked,
					    .min_slice_ns = options->min_slice_ns,
					    .sample_bytes = options->sample_bytes,
					    .server_pid = getpid(),
					    .seccomp_filters = count_filters(getpid()) };
	memcpy(settings->patterns, patterns->str, patterns->len);
	if (getrandom(settings->secret, sizeof(settings->secret), 0) < 0 ||
	    getrandom(&name, sizeof(name), 0) < 0)
		g_error("the kernel gives no random numbers");
	g_snprintf(settings->socket_name, sizeof(settings->socket_name), "transect-%016llx", name);
	if (needs_shim &&
	    !(options->shim_path = shim_file_provide(options->replaces_malloc, error)))
		return false;
	start_clock(options);
	return true;
}

static char *joined(const char *name, const char *first, const char *second)
{
	return g_strconcat(name, "=", first ?: "", first && second ? ":" : "", second ?: "", NULL);
}

char **shim_config_variables(const struct shim_options *options)
{
	struct shim_settings settings = options->settings;
	const u8 *bytes = (const u8 *)&settings;
	GString *text = g_string_new(SHIM_VARIABLE "=");
	size_t size = sizeof(settings);

	settings.children = true;
	while (!bytes[size - 1])
		size--;
	for (size_t at = 0; at < size; at++)
		g_string_append_printf(text, "%02x", bytes[at]);

	char *variables[] = {
		g_string_free(text, false),
		options->replaces_malloc
			? joined("LD_PRELOAD", options->shim_path, g_getenv("LD_PRELOAD"))
			: joined("LD_PRELOAD", g_getenv("LD_PRELOAD"), options->shim_path),
		/* Otherwise a child that was built with AddressSanitizer would refuse to start. */
		joined("ASAN_OPTIONS", "verify_asan_link_order=0", g_getenv("ASAN_OPTIONS")),
		NULL,
	};

	return g_memdup2(variables, sizeof(variables));
}

/* The shim does not ask the kernel for names, since a seccomp filter might forbid that later. */
static void list_thread_names(struct shim_settings *settings, pid_t pid)
{
	g_autoptr(GArray) tids = procfs_threads(pid);
	struct procfs_thread thread;
	size_t count = 0;

	if (procfs_read_thread(pid, &thread))
		memcpy(settings->process_name, thread.name, COMM_BYTES);
	for (guint index = 0; index < tids->len && count < SHIM_THREAD_NAMES_MAX; index++) {
		pid_t tid = g_array_index(tids, pid_t, index);

		if (!procfs_read_thread(tid, &thread) ||
		    strncmp(thread.name, settings->process_name, COMM_BYTES) == 0)
			continue;
		settings->thread_names[count].tid = procfs_namespace_tid(tid);
		memcpy(settings->thread_names[count++].name, thread.name, COMM_BYTES);
	}
}

struct shim_settings shim_config_for(const struct shim_options *options, pid_t pid, bool own_ids)
{
	struct shim_settings settings = options->settings;
	const GArray *tids = options->target->tids;

	/* Injection checks the filters that the process has now. */
	settings.seccomp_filters = count_filters(procfs_live_thread(pid));
	if (own_ids && !settings.sample_bytes)
		list_thread_names(&settings, pid);
	settings.children = options->target->children || options->target->executable;
	for (guint index = 0; tids && index < tids->len && settings.tid_count < SHIM_TIDS_MAX;
	     index++) {
		pid_t tid = g_array_index(tids, pid_t, index);

		if (procfs_process_of(tid) == pid)
			settings.tids[settings.tid_count++] =
				own_ids ? procfs_namespace_tid(tid) : tid;
	}
	return settings;
}
