#include "backend/bpf/attach/perf_events.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/procfs.h"

struct perf_events {
	const struct backend_config *config;
	struct bpf_program *program;
	GArray *counters; /* their descriptors */
	struct bpf_link *tracepoint;
};

/*
 * The events are per CPU, not per thread. A thread's own timer starts from zero with the thread, so
 * threads that live for less than a period would never be sampled, however many there are.
 */
static bool open_counters(struct perf_events *perf_events, struct sideband *sideband,
			  GError **error)
{
	const struct backend_config *config = perf_events->config;
	const struct event *event = config->event;
	g_autoptr(GArray) cpus = procfs_online_cpus();
	struct perf_event_attr attributes = {
		.type = event ? event->type : PERF_TYPE_SOFTWARE,
		.config = event ? event->number : PERF_COUNT_SW_CPU_CLOCK,
		.sample_period = event ? event->every : config->period_ns,
		.exclude_idle = !event && !config->include_idle,
		.disabled = true
	};

	for (guint index = 0; index < cpus->len; index++) {
		int cpu = g_array_index(cpus, int, index);

		if (config->cpu >= 0 && config->cpu != cpu)
			continue;

		int fd = sideband_open_event(sideband, &attributes, -1, cpu);

		if (fd >= 0)
			g_array_append_val(perf_events->counters, fd);
		if (fd >= 0 &&
		    ioctl(fd, PERF_EVENT_IOC_SET_BPF, bpf_program__fd(perf_events->program)) == 0)
			continue;
		if (event && event->type == PERF_TYPE_HARDWARE &&
		    (errno == ENOENT || errno == EOPNOTSUPP))
			g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_NOSYS,
				    "this machine cannot sample %s\n"
				    "Most virtual machines have no hardware counters. Leave out -e "
				    "to sample time.",
				    event->text);
		else
			g_set_error(error, G_FILE_ERROR, g_file_error_from_errno(errno),
				    "cannot start %s on CPU %d: %s\nPerf events must be allowed: "
				    "run transect as root.",
				    event ? event->text : "the timer", cpu, g_strerror(errno));
		return false;
	}
	return true;
}

static bool attach_tracepoint(struct perf_events *perf_events, GError **error)
{
	const struct event *event = perf_events->config->event;
	struct bpf_link *link =
		bpf_program__attach_raw_tracepoint(perf_events->program, event->name);

	if (link)
		perf_events->tracepoint = link;
	else if (errno == EINVAL && event->weight_argument >= 0)
		g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_INVAL,
			    "%s has no arg%d\nArguments are those of its TP_PROTO in the kernel's "
			    "source, from arg0.",
			    event->text, event->weight_argument);
	else
		g_set_error(error, G_FILE_ERROR, g_file_error_from_errno(errno),
			    "cannot attach to %s: %s\n'perf list tracepoint' lists them.",
			    event->text,
			    errno == ENOENT ? "there is no such tracepoint" : g_strerror(errno));
	return link;
}

struct perf_events *perf_events_new(const struct backend_config *config, struct bpf_loader *loader,
				    struct sideband *sideband, GError **error)
{
	enum event_kind kind = config->event ? config->event->kind : EVENT_COUNTER;
	struct perf_events *perf_events = g_new(struct perf_events, 1);
	bool ready = true;

	*perf_events = (struct perf_events){ .config = config,
					     .program = bpf_loader_event_program(loader, kind),
					     .counters = g_array_new(false, false, sizeof(int)) };
	if (kind == EVENT_COUNTER && config->features & (FEATURE_TIMER | FEATURE_EVENT))
		ready = open_counters(perf_events, sideband, error);
	else if (kind == EVENT_TRACEPOINT)
		ready = attach_tracepoint(perf_events, error);
	if (!ready)
		g_clear_pointer(&perf_events, perf_events_free);
	return perf_events;
}

void perf_events_free(struct perf_events *perf_events)
{
	if (!perf_events)
		return;
	bpf_link__destroy(perf_events->tracepoint);
	for (guint index = 0; index < perf_events->counters->len; index++)
		close(g_array_index(perf_events->counters, int, index));
	g_array_unref(perf_events->counters);
	g_free(perf_events);
}

static void control_counters(const struct perf_events *perf_events, unsigned long request,
			     void *value)
{
	for (guint index = 0; index < perf_events->counters->len; index++)
		ioctl(g_array_index(perf_events->counters, int, index), request, value);
}

void perf_events_set_period(struct perf_events *perf_events, uint64_t period_ns)
{
	control_counters(perf_events, PERF_EVENT_IOC_PERIOD, &period_ns);
}

void perf_events_start(struct perf_events *perf_events)
{
	control_counters(perf_events, PERF_EVENT_IOC_ENABLE, NULL);
}

void perf_events_stop(struct perf_events *perf_events)
{
	control_counters(perf_events, PERF_EVENT_IOC_DISABLE, NULL);
}
