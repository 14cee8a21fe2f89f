#include "inject/shim_loader.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file/handle.h"
#include "base/privilege.h"
#include "base/process_memory.h"
#include "base/procfs.h"
#include "inject/remote_call/errors.h"
#include "inject/remote_call/helper.h"
#include "inject/shim_file.h"
#include "inject/thread/injection.h"

#define ATTACH_TRIES 50
/*
 * The waits for an interpreter to start double: 1.3 s in all, or 70 ms in an older process, which
 * more likely has an interpreter that it does not use.
 */
#define START_WAIT_FIRST_US 10000
#define START_WAIT_LAST_US 640000
#define START_WAIT_LAST_IF_OLD_US 40000
#define OLD_AFTER_NS (5 * (int64_t)NS_PER_SECOND)
/* The pauses between rounds double, to 0.9 s in all: under load a woken thread is slow to run. */
#define REQUEST_ROUNDS 20
#define REQUEST_PAUSE_FIRST_US 500
#define REQUEST_PAUSE_MAX_US 64000
/* The remote calls' stack, the shim's file, and what dlopen() allocates. */
#define LOADING_BYTES (STUB_STACK_BYTES + (512UL << 10))
/* The shim's file if it is loaded from memory, the socket, and the shared memory. */
#define DESCRIPTORS 3
#define DLERROR_BYTES 256

#define PRIVATE_FILE (MAP_PRIVATE | MAP_FIXED | MAP_DENYWRITE)

/* The system calls of dlopen() and malloc(). The optional ones vary with the C library. */
#define LOADING_CALLS                                                                              \
	NEEDED_CALL(read, CALL_MUST_SUCCEED),                                                      \
		NEEDED_CALL(mmap, CALL_MUST_SUCCEED, 0, 0, PROT_READ | PROT_EXEC, PRIVATE_FILE),   \
		NEEDED_CALL(mmap, CALL_MUST_SUCCEED, 0, 0, PROT_READ | PROT_WRITE, PRIVATE_FILE),  \
		NEEDED_CALL(mprotect, CALL_MUST_SUCCEED, 0, 0, PROT_READ),                         \
		NEEDED_CALL(memfd_create, CALL_MUST_SUCCEED, 0, MFD_CLOEXEC),                      \
		NEEDED_CALL(openat, CALL_MAY_FAIL, AT_FDCWD, 0, O_RDONLY | O_CLOEXEC),             \
		NEEDED_CALL(fstat, CALL_MAY_FAIL), NEEDED_CALL(newfstatat, CALL_MAY_FAIL),         \
		NEEDED_CALL(pread64, CALL_MAY_FAIL), NEEDED_CALL(brk, CALL_MAY_FAIL),              \
		NEEDED_CALL(futex, CALL_MUST_SUCCEED)

#define MUSL_LOADING_CALLS                                                                         \
	NEEDED_CALL(open, CALL_MUST_SUCCEED, 0, O_RDONLY | O_CLOEXEC),                             \
		NEEDED_CALL(membarrier, CALL_MAY_FAIL)

struct job {
	pid_t pid;
	const struct shim_options *options;
	const struct shared_memory *shm;
	bool awaits_start;
};

const struct mapped_module *inject_find_shim(const struct module_list *modules)
{
	for (guint index = 0; index < modules->files->len; index++)
		if (modules_function(modules_at(modules, index), SHIM_ATTACH) &&
		    shim_file_matches(modules_at(modules, index)->fd))
			return modules_at(modules, index);
	return NULL;
}

/* A child that was forked while its parent loaded the shim has a copy that was never relocated. */
static bool has_half_a_shim(const struct module_list *modules)
{
	const struct mapped_module *shim = inject_find_shim(modules);
	struct symbol flag;
	bool is_loaded = false;

	if (shim && binary_find_symbol(shim->binary, SHT_DYNSYM, SHIM_IS_LOADED, &flag))
		memory_read(procfs_live_thread(modules->pid), &is_loaded, sizeof(is_loaded),
			    shim->bias + flag.address);
	return shim && !is_loaded;
}

/* The state of loading the shim by remote calls on one thread. */
struct loading {
	const struct job *job;
	struct injection *injection;
	struct remote_call *remote;
	u64 attach, is_early; /* the shim's entry points, once it is loaded */
	char load_error[DLERROR_BYTES];
};

static void find_entry_points(struct loading *loading, const struct module_list *modules)
{
	const struct mapped_module *shim = inject_find_shim(modules);

	if (shim) {
		loading->attach = modules_function(shim, SHIM_ATTACH);
		loading->is_early = modules_function(shim, SHIM_IS_EARLY);
	}
}

static bool call(const struct loading *loading, u64 function, u64 first, u64 second, u64 *result,
		 GError **error)
{
	const struct remote_locks *locks = &injection_libraries(loading->injection)->loader_locks;

	return remote_call(loading->remote, locks, function, first, second, result) ||
	       injection_explain_call(loading->injection, error);
}

static bool push(const struct loading *loading, const void *bytes, size_t size, u64 *address,
		 GError **error)
{
	*address = remote_call_push(loading->remote, bytes, size);
	return *address || injection_explain_call(loading->injection, error);
}

/* Consumes the message, so that the program's next dlerror() does not return it. */
static bool take_dlerror(struct loading *loading, GError **error)
{
	pid_t tid = procfs_live_thread(loading->job->pid);
	u64 text;

	if (!remote_call(loading->remote, NULL, injection_libraries(loading->injection)->dlerror, 0,
			 0, &text))
		return injection_explain_call(loading->injection, error);
	memset(loading->load_error, 0, sizeof(loading->load_error));
	if (!memory_read(tid, loading->load_error, DLERROR_BYTES - 1, text))
		memory_read(tid, loading->load_error, MIN(DLERROR_BYTES - 1, -text % PAGE_BYTES),
			    text);
	return true;
}

/* Also returns true if dlopen() fails, which leaves `attach` at 0. */
static bool load(struct loading *loading, const char *path, GError **error)
{
	u64 name, handle;

	if (!push(loading, path, strlen(path) + 1, &name, error) ||
	    !call(loading, injection_libraries(loading->injection)->dlopen, name, RTLD_NOW, &handle,
		  error))
		return false;
	if (!handle)
		return take_dlerror(loading, error);

	g_autoptr(ModuleList) modules = modules_read(loading->job->pid);

	if (modules && !has_half_a_shim(modules))
		find_entry_points(loading, modules);
	return true;
}

static bool fill_memfd(pid_t pid, int number, bool for_musl)
{
	AUTO_CLOSE int handle = handle_of_descriptor(pid, number);
	g_autofree char *held = g_strdup_printf("/proc/self/fd/%d", handle),
			*name = g_file_read_link(held, NULL);
	/* Another thread of the target may have reused the descriptor. */
	AUTO_CLOSE int fd = name && g_str_has_prefix(name, "/memfd:" SHIM_FILE_NAME)
				    ? open(held, O_WRONLY | O_CLOEXEC)
				    : -1;

	return fd >= 0 && fcntl(fd, F_GET_SEALS) >= 0 && shim_file_write(fd, for_musl);
}

/* For a target that cannot reach the shim's file, as in a container. A memfd leaves no file. */
static bool load_from_memory(struct loading *loading, GError **error)
{
	bool is_musl = injection_libraries(loading->injection)->is_musl;
	u64 name;
	int number;

	if (!push(loading, SHIM_FILE_NAME, sizeof(SHIM_FILE_NAME), &name, error))
		return false;
	if (!remote_call_create_memfd(loading->remote, name, &number))
		return injection_explain_call(loading->injection, error);
	if (number < 0 || !fill_memfd(loading->job->pid, number, is_musl)) {
		g_snprintf(loading->load_error, sizeof(loading->load_error), "no memfd: %s",
			   g_strerror(number < 0 ? -number : errno));
		return true;
	}

	g_autofree char *path = g_strdup_printf("/proc/thread-self/fd/%d", number);

	return load(loading, path, error);
}

static bool load_and_attach(struct loading *loading, GError **error)
{
	const struct job *job = loading->job;
	const struct libraries *libraries = injection_libraries(loading->injection);
	const struct runtime *runtime = libraries->modules->runtime;
	struct shim_settings settings = shim_config_for(job->options, job->pid, true);
	u64 address, unused, is_early = false;

	if (runtime && runtime->type->shim_word)
		settings.runtime_word = runtime->type->shim_word(&libraries->modules->process);
	if (has_half_a_shim(libraries->modules))
		return inject_refuse(error, "it was forked while its parent was loading the shim");
	find_entry_points(loading, libraries->modules);
	if (!loading->attach && !libraries->is_musl &&
	    shim_file_is_safe_for(job->pid, job->options->shim_path) &&
	    !load(loading, job->options->shim_path, error))
		return false;
	if (!loading->attach && !load_from_memory(loading, error))
		return false;
	if (!loading->attach) {
		g_autofree char *load_error = g_strescape(loading->load_error, NULL);

		return inject_fail(error,
				   "its loader would not load the shim: %s\n"
				   "It needs %s%s%s/proc. A security module may forbid it too.",
				   load_error, libraries->is_musl ? "" : "either ",
				   libraries->is_musl ? "" : job->options->shim_path,
				   libraries->is_musl ? "" : " or ");
	}
	if (job->awaits_start && !helper_is_orphaned() &&
	    !call(loading, loading->is_early, 0, 0, &is_early, error))
		return false;
	if (is_early)
		return inject_error(error, INJECT_TOO_EARLY, "its interpreter has not started");
	return helper_is_orphaned() ||
	       (push(loading, &settings, sizeof(settings), &address, error) &&
		call(loading, loading->attach, address, 0, &unused, error));
}

/* The caller frees the array. */
static GArray *list_calls(bool is_trace, bool is_musl)
{
	static const struct needed_call common[] = { REMOTE_CALL_CALLS, SHIM_CALLS, LOADING_CALLS },
					trace[] = { SHIM_TRACE_CALLS },
					musl[] = { MUSL_LOADING_CALLS };
	GArray *calls = g_array_new(false, false, sizeof(struct needed_call));

	g_array_append_vals(calls, common, G_N_ELEMENTS(common));
	g_array_append_vals(calls, trace, is_trace ? G_N_ELEMENTS(trace) : 0);
	return g_array_append_vals(calls, musl, is_musl ? G_N_ELEMENTS(musl) : 0);
}

static bool try_to_attach(const struct job *job, unsigned int *cut_transfers, GError **error)
{
	struct loading loading = { job, injection_begin(job->pid, cut_transfers, error) };

	if (!loading.injection)
		return false;

	const struct module_list *modules = injection_libraries(loading.injection)->modules;
	bool is_trace = !job->options->sample_bytes;
	g_autoptr(GArray) calls =
		list_calls(is_trace, injection_libraries(loading.injection)->is_musl);
	struct injection_needs needs = {
		.calls = (const void *)calls->data,
		.call_count = calls->len,
		.address_bytes = LOADING_BYTES +
				 (is_trace ? SHIM_TRACE_ADDRESS_BYTES : SHIM_HEAP_ADDRESS_BYTES),
		.data_bytes =
			LOADING_BYTES + (is_trace ? SHIM_TRACE_DATA_BYTES : SHIM_HEAP_DATA_BYTES),
		.descriptors = DESCRIPTORS,
		/* If this thread is to install the hooks, it must be one that lives on. */
		.prefers_main_thread =
			modules->runtime && modules->runtime->type->needs_hook_request,
	};

	loading.remote = injection_borrow(loading.injection, &needs, error);

	bool is_attached = loading.remote && load_and_attach(&loading, error);

	injection_end(loading.injection);
	return is_attached;
}

static bool attach_job(void *job, void *cut_transfers, GError **error)
{
	for (int tries = 1; !try_to_attach(job, cut_transfers, error); tries++) {
		if ((*error)->code != INJECT_TRY_AGAIN || tries == ATTACH_TRIES ||
		    helper_is_orphaned())
			return false;
		g_clear_error(error);
	}
	return true;
}

struct listening {
	struct shim_server *shim_server;
	pid_t tid;
};

/* Returns an errno. Runs on a thread of its own, which setns() may leave in another namespace. */
static void *listen_in_namespace(void *pointer)
{
	const struct listening *listening = pointer;

	return GINT_TO_POINTER(shim_server_open_to(listening->shim_server, listening->tid) ? 0
											   : errno);
}

static bool listen_for(pid_t pid, struct shim_server *shim_server, GError **error)
{
	struct listening listening = { shim_server, procfs_live_thread(pid) };
	int code = GPOINTER_TO_INT(
		g_thread_join(g_thread_new("listen", listen_in_namespace, &listening)));

	if (code && procfs_is_ending(pid))
		return inject_fail(error, INJECT_EXITED);
	return !code ||
	       inject_fail(error,
			   "cannot listen in its network namespace: %s\nRun transect as root.",
			   g_strerror(code));
}

static bool run(const struct job *job, helper_job *work, GError **error)
{
	unsigned int cut_transfers = 0;
	bool succeeded = helper_run(job->pid, work, (void *)job, &cut_transfers,
				    sizeof(cut_transfers), error);

	if (cut_transfers)
		g_message("a thread of process %d was stopped just as it began a blocking read or "
			  "write, which returned a short count\nA signal would have done the same.",
			  job->pid);
	return succeeded;
}

static bool attach(const struct job *job, struct shim_server *shim_server, GError **error)
{
	const struct shim_options *options = job->options;
	g_autoptr(GError) failure = NULL;

	if (!privilege_check_ptrace(job->pid, error))
		return false;
	if (listen_for(job->pid, shim_server, &failure) && run(job, attach_job, &failure))
		return true;

	g_autofree char *remedy =
		failure->code != INJECT_UNSAFE ? g_strdup("")
		: options->sample_bytes
			? g_strdup("\nWithout --inject, transect alloc uses probes and loads "
				   "nothing.")
			: g_strdup_printf("\n'transect profile -p %d' loads nothing. Or launch it: "
					  "transect trace -- COMMAND.",
					  job->pid);

	g_set_error(error, G_FILE_ERROR,
		    failure->code == INJECT_TOO_EARLY ? INJECT_TOO_EARLY : G_FILE_ERROR_FAILED,
		    "cannot inject into process %d: %s%s", job->pid, failure->message, remedy);
	return false;
}

bool inject_attach(const struct module_list *modules, const struct shim_options *options,
		   struct shim_server *shim_server, GError **error)
{
	struct job job = { modules->pid, options, .awaits_start = modules->runtime };
	u64 start_ticks = procfs_start_ticks(job.pid);
	struct procfs_identity identity;
	bool is_old = procfs_identify(job.pid, &identity) &&
		      g_get_real_time() * 1000 - identity.started_unix_ns > OLD_AFTER_NS;

	for (gulong wait_us = START_WAIT_FIRST_US;; wait_us *= 2) {
		g_autoptr(GError) failure = NULL;

		if (attach(&job, shim_server, &failure))
			return true;
		if (failure->code != INJECT_TOO_EARLY) {
			g_propagate_error(error, g_steal_pointer(&failure));
			return false;
		}
		if (wait_us <= (is_old ? START_WAIT_LAST_IF_OLD_US : START_WAIT_LAST_US)) {
			g_usleep(wait_us);
		} else {
			g_message("process %d has not started its interpreter, which "
				  "is left unhooked\n"
				  "If it starts later, run transect again then.",
				  job.pid);
			job.awaits_start = false;
		}
		if (procfs_start_ticks(job.pid) != start_ticks)
			return inject_fail(error, "cannot inject into process %d: " INJECT_EXITED,
					   job.pid);
	}
}

void inject_attach_again(pid_t pid, const struct shim_options *options,
			 struct shim_server *shim_server)
{
	attach(&(struct job){ pid, options }, shim_server, NULL);
}

static bool is_waiting(const struct shared_memory *shm)
{
	return __atomic_load_n(&shm->state, __ATOMIC_ACQUIRE) == SHM_WAITING &&
	       !helper_is_orphaned();
}

/*
 * Tries a remote call of `function` on each of `threads`, and keeps only those that are worth a
 * retry. Returns how many live threads it has given up on.
 */
static unsigned int request_round(const struct job *job, struct injection *injection,
				  GArray *threads, u64 function)
{
	static const struct needed_call calls[] = { REMOTE_CALL_CALLS };
	const struct injection_needs needs = { calls, G_N_ELEMENTS(calls), .is_signal_safe = true };
	unsigned int missed = 0;

	for (guint index = 0; index < threads->len && is_waiting(job->shm);) {
		pid_t tid = g_array_index(threads, pid_t, index);
		bool is_final;
		struct remote_call *remote =
			injection_borrow_thread(injection, tid, &needs, &is_final);

		if (!remote && !is_final) {
			index++;
			continue;
		}
		if (!remote || !remote_call(remote, NULL, function, 0, 0, &(u64){ 0 }))
			missed += procfs_thread_is_alive(tid);
		injection_return_thread(injection);
		g_array_remove_index(threads, index);
	}
	return missed;
}

/* Fails unless every live thread has made the call. */
static bool request_job(void *context, void *cut_transfers, GError **error)
{
	const struct job *job = context;
	struct injection *injection = injection_begin(job->pid, cut_transfers, error);

	if (!injection)
		return false;

	const struct mapped_module *shim =
		inject_find_shim(injection_libraries(injection)->modules);
	u64 function = shim ? modules_function(shim, SHIM_REQUEST_HOOKS) : 0;
	g_autoptr(GArray) threads = procfs_threads(job->pid);
	unsigned int missed = 0;

	for (int round = 0;
	     function && round < REQUEST_ROUNDS && threads->len && is_waiting(job->shm); round++) {
		if (round)
			g_usleep(MIN(REQUEST_PAUSE_FIRST_US << (round - 1), REQUEST_PAUSE_MAX_US));
		missed += request_round(job, injection, threads, function);
	}
	injection_end(injection);
	missed += threads->len;
	return !missed ||
	       inject_fail(error, "%u of its threads could not be stopped safely", missed);
}

void inject_request_hooks(pid_t pid, const struct shared_memory *shm)
{
	g_autoptr(GError) failure = NULL;

	if (shm->state != SHM_WAITING ||
	    run(&(struct job){ pid, NULL, shm }, request_job, &failure))
		return;
	if (shm->state == SHM_WAITING && !procfs_is_ending(pid))
		g_message("process %d is not hooked yet: %.*s\nEvents are missed until a thread "
			  "that was reached runs script code.",
			  pid, (int)strcspn(failure->message, "\n"), failure->message);
}

static const char *refusal_of(pid_t pid, int code)
{
	if (procfs_is_ending(pid))
		return INJECT_EXITED;
	if (code == EBUSY)
		return "another transect is tracing it\nEnd that one first.";
	if (code == ENOEXEC)
		return "its interpreter's functions are hidden from other libraries\nTry without "
		       "--inject.";
	if (code)
		return "it could not get shared memory\nCheck its limits on address space, file "
		       "size and open files.";
	return "it could not reach transect\nIt may have no descriptor to spare, or may not use "
	       "Unix sockets.";
}

void inject_explain_refusal(pid_t pid, int code, GError **error)
{
	g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_FAILED, "cannot trace process %d: %s", pid,
		    refusal_of(pid, code));
}
