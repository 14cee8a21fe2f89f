#include "backend/ptrace/backend.h"

#include <inttypes.h>
#include <unistd.h>

#include "backend/ptrace/tracer_thread.h"
#include "base/clock.h"

struct sampler {
	struct driver driver; /* first, so that its functions can find the rest */
	const struct capture_options *options;
	struct recording *recording;
	struct stacks *stacks;
	struct tracer_thread *tracer;
	uint64_t start_ns, next_collect_ns;
};

bool sampler_can(const struct capture_options *options, const char **reason)
{
	*reason = options->waits	  ? "waiting time"
		  : options->event	  ? "-e"
		  : options->probe_events ? "listening to static probes"
		  : options->cgroup || options->cgroup_map || options->mount_namespace_map
			  ? "a cgroup or a map of ids"
		  : options->executable	  ? "--exe"
		  : !options->pids	  ? "the whole machine"
		  : options->cpu >= 0	  ? "-C"
		  : !options->user_stacks ? "-K"
		  : options->heap && !(options->held && options->sample_bytes)
			  ? options->held ? "--exact" : "alloc of a running process"
			  : NULL;
	return !*reason;
}

char *sampler_describe(const struct capture_options *options)
{
	const char *lacks =
		options->heap	? "programs that are static or have their own malloc are not seen"
		: options->dump ? "there are no kernel frames"
		: sample_timer_has_timers()
			? "time in the kernel has no stack"
			: "there are no kernel frames; and without perf events, "
			  "samples are less even, and can cut a blocking write short";

	return g_strdup_printf("each stack stops its thread for about 0.1 ms, and %s", lacks);
}

static void sampler_start(struct driver *driver)
{
	struct sampler *sampler = (struct sampler *)driver;

	sampler->start_ns = clock_now_ns();
	sampler->next_collect_ns = sampler->start_ns + COLLECT_INTERVAL_NS;
	sampler->recording->metadata.start_unix_ns = g_get_real_time() * 1000;
	tracer_thread_start(sampler->tracer, sampler->start_ns);
}

static void collect(struct sampler *sampler)
{
	struct recording *recording = sampler->recording;

	stacks_tend(sampler->stacks);
	recording->metadata.duration_ns = clock_now_ns() - sampler->start_ns;
	recording_add_up(recording);
	if (sampler->options->slice_ns)
		recording_settle_samples(recording);
	sampler->next_collect_ns = clock_now_ns() + COLLECT_INTERVAL_NS;
}

/* If one of these stopped us alone, the target would wait for us. */
static void mask_job_control(int how)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGTSTP);
	sigaddset(&set, SIGTTIN);
	sigaddset(&set, SIGTTOU);
	sigprocmask(how, &set, NULL);
}

static bool sampler_step(struct driver *driver, const int *fds, size_t fd_count, uint64_t until_ns)
{
	struct sampler *sampler = (struct sampler *)driver;

	tracer_thread_unlock(sampler->tracer);
	driver_wait(NULL, 0, fds, fd_count, MIN(until_ns, sampler->next_collect_ns));
	tracer_thread_lock(sampler->tracer);
	if (tracer_thread_command_is_stopped(sampler->tracer)) {
		mask_job_control(SIG_UNBLOCK);
		mask_job_control(SIG_BLOCK);
	}
	if (clock_now_ns() < sampler->next_collect_ns)
		return false;
	collect(sampler);
	return true;
}

static char *sampler_describe_progress(const struct driver *driver)
{
	const struct recording *recording = ((const struct sampler *)driver)->recording;

	return g_strdup_printf("%" PRIu64 " %s", recording->reported, recording->metadata.unit);
}

static bool sampler_has_had_target(const struct driver *driver)
{
	return true;
}

static unsigned int sampler_count_running(const struct driver *driver)
{
	return tracer_thread_count_processes(((const struct sampler *)driver)->tracer);
}

static void sampler_stop(struct driver *driver)
{
	struct sampler *sampler = (struct sampler *)driver;

	tracer_thread_end(sampler->tracer, false);
	mask_job_control(SIG_UNBLOCK);
	collect(sampler);
}

static unsigned int sampler_dump(struct driver *driver)
{
	struct sampler *sampler = (struct sampler *)driver;

	tracer_thread_end(sampler->tracer, true);
	return sampler->recording->timeline.lifetimes->len;
}

static void sampler_finish(struct driver *driver)
{
	struct sampler *sampler = (struct sampler *)driver;

	stacks_finish(sampler->stacks);
	sampler->recording->metadata.complete = true;
}

static void sampler_free(struct driver *driver)
{
	struct sampler *sampler = (struct sampler *)driver;

	tracer_thread_free(sampler->tracer);
	stacks_free(sampler->stacks);
	g_free(sampler);
}

static void sampler_flush(struct driver *driver)
{
	collect((struct sampler *)driver);
}

/* It keeps no stack from one sample to the next. */
static void sampler_renew(struct driver *driver, struct compaction *compaction)
{
}

static void sampler_thin(struct driver *driver, unsigned int factor)
{
	tracer_thread_set_divisor(((struct sampler *)driver)->tracer, factor);
}

static uint64_t sampler_spent_in_kernel_ns(const struct driver *driver)
{
	return 0;
}

void sampler_listen(struct driver *driver, probe_callback *callback, void *context)
{
	tracer_thread_listen(((struct sampler *)driver)->tracer, callback, context);
}

struct driver *sampler_new(const struct capture_options *options, struct recording *recording,
			   GError **error)
{
	struct sampler *sampler = g_new(struct sampler, 1);
	sigset_t set;

	/* Before any thread starts. */
	sigemptyset(&set);
	sigaddset(&set, SIGCHLD);
	sigprocmask(SIG_BLOCK, &set, NULL);
	mask_job_control(SIG_BLOCK);
	signal(SIGCHLD, SIG_DFL);
	driver_raise_file_limit();
	*sampler = (struct sampler){ { sampler_start, sampler_step, sampler_describe_progress,
				       sampler_has_had_target, sampler_count_running, sampler_stop,
				       sampler_finish, sampler_free, sampler_dump, sampler_flush,
				       sampler_renew, sampler_thin, sampler_spent_in_kernel_ns },
				     options,
				     recording,
				     stacks_new(options, recording) };
	recording->metadata.period_ns = options->dump ? 0 : options->period_ns;
	recording->metadata.slice_ns = options->slice_ns;
	sampler->tracer = tracer_thread_new(options, sampler->stacks, recording, error);
	if (sampler->tracer)
		return &sampler->driver;
	sampler_free(&sampler->driver);
	return NULL;
}
