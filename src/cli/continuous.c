#include "cli/continuous.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file/handle.h"
#include "base/file/safe_path.h"
#include "base/priority.h"
#include "base/privilege.h"
#include "base/procfs.h"
#include "cli/options/messages.h"
#include "cli/output/closing.h"
#include "cli/output/file_series.h"
#include "export/pyroscope.h"

#define CREDENTIALS_VARIABLE "TRANSECT_PUSH_CREDENTIALS"
#define PUSH_EVERY_NS (15 * NS_PER_SECOND)
#define PUSH_TIMEOUT_NS (10 * NS_PER_SECOND)
#define SPOOL_BYTES (32 << 20)
#define CREDENTIALS_MAX_BYTES 65536
#define RESCUES_MAX 3

#define FIELD(name) offsetof(struct continuous, name)

static bool option_overhead(const struct option_spec *spec, const char *text, void *field,
			    GError **error)
{
	return option_real(spec, text, field, error) &&
	       (*(double *)field > 0 || usage_error(error, "--max-overhead must be more than 0"));
}

const struct option_spec continuous_options[] = {
	{ "every", 0, "TIME", option_duration, FIELD(every_ns),
	  "write a profile at this interval; -o then takes %n and %t", NS_PER_SECOND,
	  86400 * NS_PER_SECOND },
	{ "keep", 0, "N", option_number, FIELD(keep), "only the newest N files of each -o", 1,
	  G_MAXINT32 },
	{ "max-overhead", 0, "PCT", option_overhead, FIELD(max_overhead_percent),
	  "lower the rate to cost at most this share of one CPU", 0, 100000 },
	{ "push", 0, "URL", option_string, FIELD(push.url),
	  "send each period to Grafana Pyroscope (every 15s)" },
	{ "label", 0, "NAME=VALUE", option_strings, FIELD(labels),
	  "add a label to what is pushed; repeatable" },
	{ "tenant", 0, "ID", option_string, FIELD(push.tenant), "the tenant to push as" },
	{ "push-credentials", 0, "FILE", option_string, FIELD(push.credentials_path),
	  "holds USER:PASSWORD or a token (default: " CREDENTIALS_VARIABLE ")" },
	{ "push-ca", 0, "FILE", option_string, FIELD(push.ca_path), "trust these certificates" },
	{ "push-timeout", 0, "TIME", option_duration, FIELD(push.timeout_ns),
	  "for each request, and for the last ones at the end (10s)", NS_PER_MS,
	  3600 * NS_PER_SECOND },
	{ "push-spool", 0, "SIZE", option_size, FIELD(spool_bytes),
	  "memory for profiles not yet pushed (32M)", 1, 1LL << 32 },
	{ 0 },
};

/* The file is reread for each request, and a target could swap in a symlink to a file of root's. */
static char *read_credentials_file(const char *path, const void *sudo_user, GError **error)
{
	g_auto(SafePath) resolved = SAFE_PATH_INIT;
	AUTO_CLOSE int fd = safe_path_find(&resolved, path, SAFE_PATH_READ, sudo_user) &&
					    S_ISREG(resolved.status.st_mode)
				    ? safe_path_open(&resolved, O_RDONLY | O_NONBLOCK)
				    : -1;
	g_autofree char *text = g_malloc0(CREDENTIALS_MAX_BYTES + 1);

	if (fd >= 0 && read(fd, text, CREDENTIALS_MAX_BYTES) >= 0)
		return g_steal_pointer(&text);
	set_failure(error, "cannot read %s%s%s", path, resolved.refusal ? ": " : "\n",
		    resolved.refusal ?: "Give the path of a file that transect may read.");
	return NULL;
}

static void begin_push_thread(void)
{
	priority_restore();
	privilege_drop();
}

static bool open_spool(struct continuous *continuous, const struct user *sudo_user, GError **error)
{
	struct http_options *push = &continuous->push;

	for (guint index = 0; continuous->labels && index < continuous->labels->len; index++)
		if (!pyroscope_is_label(continuous->labels->pdata[index]))
			return usage_error(
				error,
				"--label takes NAME=VALUE, not '%s'\nA name has letters, digits "
				"and _, and starts with neither a digit nor __.",
				(const char *)continuous->labels->pdata[index]);
	push->path = PYROSCOPE_PATH;
	push->timeout_ns = push->timeout_ns ?: (int64_t)PUSH_TIMEOUT_NS;
	push->credentials = continuous->credentials;
	push->read_file = read_credentials_file;
	push->context = sudo_user;

	struct http *http = http_new(push, error);

	continuous->spool = http ? spool_new(http, continuous->spool_bytes ?: SPOOL_BYTES,
					     begin_push_thread, message_warn)
				 : NULL;
	return http;
}

/* Erases the credentials, which a launched command could inherit or read from /proc/PID/environ. */
static char *take_credentials(void)
{
	char *value = getenv(CREDENTIALS_VARIABLE), *copy = g_strdup(value);

	if (value)
		explicit_bzero(value, strlen(value));
	g_unsetenv(CREDENTIALS_VARIABLE);
	return copy;
}

bool continuous_check(struct continuous *continuous, struct outputs *outputs, GError **error)
{
	const struct http_options *push = &continuous->push;

	continuous->credentials = take_credentials();
	if (!push->url && (continuous->labels || push->tenant || push->credentials_path ||
			   push->ca_path || push->timeout_ns || continuous->spool_bytes))
		return usage_error(error, "labels, a tenant and the --push-* options need --push");
	continuous->every_ns = continuous->every_ns ?: push->url ? (int64_t)PUSH_EVERY_NS : 0;
	if (continuous->keep && (!continuous->every_ns || !outputs->paths))
		return usage_error(error, "--keep needs --every and -o");
	for (guint index = 0; continuous->every_ns && outputs->paths && index < outputs->paths->len;
	     index++) {
		if (!file_series_check(outputs->paths->pdata[index], error))
			return false;
		continuous->number = MAX(continuous->number,
					 file_series_last_number(outputs->paths->pdata[index]));
	}
	if (push->url && !outputs->format_name && !outputs->folded)
		outputs->stdout_format = NULL;
	return !push->url || open_spool(continuous, outputs->owner, error);
}

void continuous_begin(struct continuous *continuous, const struct target_arguments *target)
{
	struct procfs_thread thread;

	continuous->has_begun = true;
	if (target->program)
		continuous->service = g_path_get_basename(target->program);
	else if (target->pids && target->pids->len &&
		 procfs_read_thread(g_array_index(target->pids, pid_t, 0), &thread))
		continuous->service = g_strdelimit(g_strdup(thread.name), "\n", ' ');
}

static void write_files(struct continuous *continuous, const struct outputs *outputs,
			const struct recording *period, uint64_t unix_ns, bool is_last)
{
	struct outputs named = *outputs;
	g_autoptr(GPtrArray) paths = named.paths = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GPtrArray) written = named.written = g_ptr_array_new_with_free_func(g_free);

	continuous->number++;
	for (guint index = 0; outputs->paths && index < outputs->paths->len; index++)
		g_ptr_array_add(paths, file_series_name(outputs->paths->pdata[index],
							continuous->number, unix_ns));
	/* Rescuing every period would fill the temporary folder too. */
	named.irreplaceable = is_last || continuous->failures < RESCUES_MAX;
	if (!outputs_write(&named, period)) {
		continuous->failures++;
		continuous->unsaved += written->len < paths->len || !named.irreplaceable;
	}
	for (guint index = 0; continuous->keep && outputs->paths && index < paths->len; index++)
		file_series_trim(outputs->paths->pdata[index], continuous->keep,
				 paths->pdata[index], outputs->owner);
	message_progress(NULL);
	closing_print(&named, period);
}

void continuous_write_period(struct continuous *continuous, const struct outputs *outputs,
			     const struct period *period, bool is_last)
{
	const struct recording *recording = period->recording;

	write_files(continuous, outputs, recording, period->unix_ns, is_last);
	if (continuous->spool &&
	    (recording->samples->len || recording->trace.tables[TABLE_HEAP]->len))
		spool_add(continuous->spool,
			  pyroscope_request(&outputs->report, recording, continuous->service,
					    continuous->labels));
}

bool continuous_end(struct continuous *continuous)
{
	struct spool *spool = g_steal_pointer(&continuous->spool);
	struct spool_totals totals = spool ? spool_close(spool, continuous->push.timeout_ns)
					   : (struct spool_totals){ 0 };
	unsigned int dropped = totals.refused + totals.overflowed + totals.unsent;

	if (spool && continuous->has_begun)
		fprintf(stderr,
			"transect: %u profiles pushed; %u dropped: %u refused, %u %s, "
			"%u still waiting\n",
			totals.sent, dropped, totals.refused, totals.overflowed,
			message_is_terminal() ? "beyond --push-spool" : "for want of room",
			totals.unsent);
	if (continuous->failures && continuous->has_begun)
		fprintf(stderr, "transect: %u periods could not be written; %u of them are lost\n",
			continuous->failures, continuous->unsaved);
	g_clear_pointer(&continuous->labels, g_ptr_array_unref);
	continuous->has_begun = false;
	g_clear_pointer(&continuous->credentials, g_free);
	g_clear_pointer(&continuous->service, g_free);
	return !dropped && !continuous->failures;
}
