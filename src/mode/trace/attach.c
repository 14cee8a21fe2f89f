#include "mode/trace/attach.h"

#include <errno.h>
#include <time.h>

#include "base/clock.h"
#include "base/file/mapping.h"
#include "inject/shim_loader.h"
#include "mode/trace/cautions.h"
#include "process/probe_site.h"
#include "recording/text/metadata.h"

#define SHM_PATH "/memfd:transect (deleted)"

#define HOOK_TIMEOUT_NS (3 * NS_PER_SECOND)
#define ASLEEP_AFTER_NS (NS_PER_SECOND / 50)
#define HOOK_POLL_US 200

/* Takes `modules`. */
static bool attach_usdt(struct attacher *attacher, struct module_list *modules,
			const struct usdt_plan *plan, GError **error)
{
	if (pipeline_open_backend(attacher->pipeline, FEATURE_USDT, error))
		return traced_processes_attach_usdt(attacher->traced, modules, plan, error);
	modules_free(modules);
	return false;
}

void attach_accept_shims(struct attacher *attacher)
{
	struct shim_connection connection;

	while (attacher->shim_server && shim_server_take(attacher->shim_server, &connection))
		traced_processes_accept(attacher->traced, &connection);
}

static struct shared_memory *await_hello(struct attacher *attacher, pid_t pid, GError **error)
{
	struct shared_memory *shm = NULL;
	struct shim_connection connection;
	int failure = 0;

	while (!shm && !failure && shim_server_take(attacher->shim_server, &connection)) {
		if (connection.sender.pid != pid)
			traced_processes_accept(attacher->traced, &connection);
		else if (!(failure = connection.failure) &&
			 !(shm = traced_processes_accept(attacher->traced, &connection)))
			failure = ENOMEM;
	}
	if (!shm)
		inject_explain_refusal(pid, failure, error);
	return shm;
}

/* Returns 0 once the process is gone. */
static u64 cpu_time_ns(pid_t pid)
{
	struct timespec used;
	clockid_t clock;

	if (clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &used) < 0)
		return 0;
	return used.tv_sec * NS_PER_SECOND + used.tv_nsec;
}

/* The interpreter installs the hooks when it next runs a script. Waits while it uses CPU time. */
static void await_hooks(const struct module_list *modules, const struct shared_memory *shm)
{
	pid_t pid = modules->pid;
	u64 start_ns = clock_now_ns(), ran_at_ns = start_ns, used_ns = cpu_time_ns(pid);

	while (__atomic_load_n(&shm->state, __ATOMIC_ACQUIRE) == SHM_WAITING) {
		u64 now_ns = clock_now_ns(), now_used_ns = cpu_time_ns(pid);

		if (now_used_ns != used_ns)
			ran_at_ns = now_ns;
		used_ns = now_used_ns;
		if (!used_ns || now_ns - ran_at_ns > ASLEEP_AFTER_NS)
			return;
		if (now_ns - start_ns > HOOK_TIMEOUT_NS) {
			g_message("process %d is busy in native code\nTracing begins when it next "
				  "runs %s code.",
				  pid, modules->runtime->type->language->title);
			return;
		}
		g_usleep(HOOK_POLL_US);
	}
}

static bool inject(struct attacher *attacher, const struct module_list *modules, GError **error)
{
	const struct shim_options *options = attacher->trace_context->options;
	struct shared_memory *shm = inject_attach(modules, options, attacher->shim_server, error)
					    ? await_hello(attacher, modules->pid, error)
					    : NULL;

	if (!shm)
		return false;
	/* If all its threads are asleep, the hooks are installed when one wakes. */
	if (modules->runtime->type->needs_hook_request)
		inject_request_hooks(modules->pid, shm);
	else
		await_hooks(modules, shm);
	return true;
}

static enum attach_result refuse(const struct module_list *modules, const struct usdt_plan *plan,
				 unsigned int wanted, GError **error)
{
	g_autofree char *missing = metadata_name_traced(wanted & ~plan->kinds, "--", ", ");
	g_autofree char *titles = runtime_list_titles("nor");
	g_auto(UsdtPlan) anything = usdt_plan_make(modules, ~0U);

	if (modules->runtime)
		g_set_error(
			error, G_FILE_ERROR, G_FILE_ERROR_NOSYS,
			"process %d (%s) has no probes that fire for %s, so --inject is needed\n"
			"That loads a small library into it. Or launch it: transect trace -- "
			"COMMAND.",
			modules->pid, modules->runtime->name, missing);
	else if (modules->refusal)
		g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_NOSYS,
			    "cannot trace process %d: %s\ndocs/languages.md lists the versions "
			    "that transect knows.",
			    modules->pid, modules->refusal);
	else if (anything.kinds)
		g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_NOSYS,
			    "process %d has no probes for %s\n'transect probes -p %d' lists those "
			    "that it has.",
			    modules->pid, missing, modules->pid);
	else
		g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_NOSYS,
			    "process %d runs neither %s, and has no probes of "
			    "transect/probes.h\n"
			    "transect profile works on any program.",
			    modules->pid, titles);
	return modules->runtime || modules->refusal || anything.kinds ? ATTACH_FAILED
								      : ATTACH_NOTHING;
}

/*
 * A mapped shim may be idle: in a program that loaded its interpreter later, or in another network
 * namespace. A forked child has its parent's shared memory until its first event.
 */
static bool shim_has_started(struct attacher *attacher, const struct module_list *modules)
{
	return inject_find_shim(modules) &&
	       (traced_processes_take_failure(attacher->traced, modules->pid) ||
		mapping_exists(modules->pid, SHM_PATH));
}

enum attach_result attach_running(struct attacher *attacher, pid_t pid, bool is_late,
				  GError **error)
{
	const struct shim_options *options = attacher->trace_context->options;
	g_autoptr(ModuleList) modules = modules_read(pid);

	if (!modules) {
		int code = errno;

		mapping_set_error(pid, code, error);
		return code == ENOENT || code == ESRCH ? ATTACH_NOTHING : ATTACH_FAILED;
	}
	if ((is_late || options->target->awaits_exec) && attacher->shim_server &&
	    (modules->runtime || modules->refusal) && shim_has_started(attacher, modules))
		return ATTACH_ALREADY;
	if (modules->runtime && options->target->awaits_exec && !options->inject)
		return ATTACH_NO_SHIM;
	if (modules->runtime && options->inject) {
		cautions_give(attacher->trace_context, modules->runtime->name, true);
		return inject(attacher, modules, error) ? ATTACH_DONE : ATTACH_FAILED;
	}

	g_auto(UsdtPlan) plan = usdt_plan_make(modules, options->counted);

	if (plan.kinds != options->counted)
		return refuse(modules, &plan, options->counted, error);
	return attach_usdt(attacher, g_steal_pointer(&modules), &plan, error) ? ATTACH_DONE
									      : ATTACH_FAILED;
}

bool attach_command(struct attacher *attacher, GError **error)
{
	const struct shim_options *options = attacher->trace_context->options;
	struct event event = { "", EVENT_USDT, .provider = USDT_OWN_PROVIDER };

	struct probe_site site;

	if (!probe_site_find(&site, &event, options->target, NULL))
		return true;

	g_autoptr(ModuleList) modules = modules_of_file(target_first_pid(options->target), site.fd);
	g_auto(UsdtPlan) plan = usdt_plan_make(modules, options->counted);
	g_autofree char *missing = metadata_name_traced(options->counted & ~plan.kinds, "--", ", ");

	if (plan.kinds == options->counted)
		return attach_usdt(attacher, g_steal_pointer(&modules), &plan, error);
	g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_NOSYS,
		    "%s has no probes for %s\n'transect probes FILE' lists those that it has.",
		    options->target->program, missing);
	return false;
}
