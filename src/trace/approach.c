#include "trace/approach.h"

#include <errno.h>
#include <time.h>

#include "capture/probe_site.h"
#include "process/clock.h"
#include "process/mapping.h"
#include "trace/cautions.h"
#include "trace/inject.h"

#define SEGMENT_PATH "/memfd:transect (deleted)"
#define RING_BYTES (16U << 20)
#define STACK_SLOTS 16384
#define HOOK_PATIENCE_NS (3 * NS_PER_SECOND)
#define ASLEEP_AFTER_NS (NS_PER_SECOND / 50)
#define HOOK_POLL_US 200

static bool start_capture(struct approach *approach, GError **error)
{
	struct recording *recording = approach->books->recording;
	struct capture_options *options = &approach->capture_options;
	struct about about = recording->about;

	*options = *approach->books->options->target;
	options->taps = options->user_stacks = true;
	options->cpu = -1;
	options->count_slots = 1;
	options->stack_slots = STACK_SLOTS;
	options->ring_bytes = RING_BYTES;
	options->source_files = false;
	approach->capture = capture_new(options, recording, error);
	if (approach->capture)
		approach->capture->start(approach->capture);
	recording->about = about;
	return approach->capture;
}

/* Takes the survey. */
static bool listen_to(struct approach *approach, struct survey *survey, const struct offer *offer,
		      GError **error)
{
	if (approach->capture || start_capture(approach, error))
		return roster_listen(approach->roster, capture_taps(approach->capture), survey,
				     offer, error);
	survey_free(survey);
	return false;
}

void approach_greet(struct approach *approach)
{
	struct arrival arrival;

	while (approach->doorway && doorway_take(approach->doorway, &arrival))
		roster_admit(approach->roster, &arrival);
}

static struct segment *await_greeting(struct approach *approach, pid_t pid, GError **error)
{
	struct segment *segment = NULL;
	struct arrival arrival;
	int failure = 0;

	while (!segment && !failure && doorway_take(approach->doorway, &arrival)) {
		if (arrival.sender.pid != pid)
			roster_admit(approach->roster, &arrival);
		else if (!(failure = arrival.failure) &&
			 !(segment = roster_admit(approach->roster, &arrival)))
			failure = ENOMEM;
	}
	if (!segment)
		inject_explain_refusal(pid, failure, error);
	return segment;
}

/* 0 once the process is gone. */
static u64 cpu_time_ns(pid_t pid)
{
	struct timespec used;
	clockid_t clock;

	if (clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &used) < 0)
		return 0;
	return used.tv_sec * NS_PER_SECOND + used.tv_nsec;
}

/* A Python hooks itself when it next runs Python code. Waits for that as long as it uses the CPU.
 */
static void await_hooks(pid_t pid, const struct segment *segment,
			const struct trace_options *options)
{
	u64 start_ns = clock_now_ns(), ran_at_ns = start_ns, used_ns = cpu_time_ns(pid);

	while (__atomic_load_n(&segment->state, __ATOMIC_ACQUIRE) == SEGMENT_WAITING) {
		u64 now_ns = clock_now_ns(), now_used_ns = cpu_time_ns(pid);

		if (now_used_ns != used_ns)
			ran_at_ns = now_ns;
		used_ns = now_used_ns;
		if (!used_ns || now_ns - ran_at_ns > ASLEEP_AFTER_NS)
			return;
		if (now_ns - start_ns > HOOK_PATIENCE_NS) {
			g_autofree char *message =
				g_strdup_printf("process %d is busy in native code\nTracing begins "
						"when it next runs "
						"Python code.",
						pid);

			options->target->notice(message);
			return;
		}
		g_usleep(HOOK_POLL_US);
	}
}

static bool inject(struct approach *approach, const struct survey *survey, GError **error)
{
	const struct trace_options *options = approach->books->options;
	struct segment *segment = inject_attach(survey, options, approach->doorway, error)
					  ? await_greeting(approach, survey->pid, error)
					  : NULL;

	if (!segment)
		return false;
	/* If all its threads sleep, the hooks go on when one wakes. */
	if (survey->runtime->type->id == RUNTIME_RUBY)
		inject_nudge(survey->pid, segment);
	else
		await_hooks(survey->pid, segment, options);
	return true;
}

static enum approach_result refuse(const struct survey *survey, const struct offer *offer,
				   unsigned int wanted, GError **error)
{
	g_autofree char *missing = trace_name_kinds(wanted & ~offer->kinds, "--", ", ");
	g_auto(Offer) anything = offer_make(survey, ~0U);

	if (survey->runtime)
		g_set_error(
			error, G_FILE_ERROR, G_FILE_ERROR_NOSYS,
			"process %d (%s) has no probes that fire for %s, so --inject is needed\n"
			"That loads a small library into it. Or launch it: transect trace -- "
			"COMMAND.",
			survey->pid, survey->runtime->name, missing);
	else if (survey->refusal)
		g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_NOSYS,
			    "cannot trace process %d: %s\ndocs/languages.md lists the versions "
			    "that transect knows.",
			    survey->pid, survey->refusal);
	else if (anything.kinds)
		g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_NOSYS,
			    "process %d has no probes for %s\n'transect probes -p %d' lists those "
			    "that it has.",
			    survey->pid, missing, survey->pid);
	else
		g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_NOSYS,
			    "process %d runs neither Python nor Ruby, and has no probes of "
			    "transect/probes.h\n"
			    "transect profile works on any program.",
			    survey->pid);
	return survey->runtime || survey->refusal || anything.kinds ? APPROACH_FAILED
								    : APPROACH_NOTHING;
}

/*
 * Having the shim is not enough: it is idle in a program that loaded its interpreter later, and in
 * another network namespace. A forked child has its parent's segment until its first event.
 */
static bool shim_has_started(struct approach *approach, const struct survey *survey)
{
	return inject_find_shim(survey) && (roster_take_failure(approach->roster, survey->pid) ||
					    mapping_exists(survey->pid, SEGMENT_PATH));
}

enum approach_result approach_running(struct approach *approach, pid_t pid, bool is_late,
				      GError **error)
{
	const struct trace_options *options = approach->books->options;
	g_autoptr(Survey) survey = survey_process(pid);

	if (!survey) {
		int code = errno;

		mapping_explain(pid, code, error);
		return code == ENOENT || code == ESRCH ? APPROACH_NOTHING : APPROACH_FAILED;
	}
	if ((is_late || options->target->held) && approach->doorway &&
	    (survey->runtime || survey->refusal) && shim_has_started(approach, survey))
		return APPROACH_ALREADY;
	if (survey->runtime && options->target->held && !options->inject)
		return APPROACH_BARE;
	if (survey->runtime && options->inject) {
		cautions_give(approach->books, survey->runtime->name, true);
		return inject(approach, survey, error) ? APPROACH_JOINED : APPROACH_FAILED;
	}

	g_auto(Offer) offer = offer_make(survey, options->counted);

	if (offer.kinds != options->counted)
		return refuse(survey, &offer, options->counted, error);
	return listen_to(approach, g_steal_pointer(&survey), &offer, error) ? APPROACH_JOINED
									    : APPROACH_FAILED;
}

bool approach_command(struct approach *approach, GError **error)
{
	const struct trace_options *options = approach->books->options;
	struct event event = { "", EVENT_STATIC_PROBE, .provider = OFFER_OWN_PROVIDER };
	struct capture_options search = *options->target;
	struct probe_site site;

	search.event = &event;
	if (!probe_site_find(&site, &search, NULL))
		return true;

	g_autoptr(Survey) survey = survey_file(g_array_index(search.pids, pid_t, 0), site.fd);
	g_auto(Offer) offer = offer_make(survey, options->counted);
	g_autofree char *missing = trace_name_kinds(options->counted & ~offer.kinds, "--", ", ");

	if (offer.kinds == options->counted)
		return listen_to(approach, g_steal_pointer(&survey), &offer, error);
	g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_NOSYS,
		    "%s has no probes for %s\n'transect probes FILE' lists those that it has.",
		    search.program, missing);
	return false;
}
