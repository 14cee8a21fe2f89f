#include "mode/trace/traced_processes.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file/handle.h"
#include "base/file/mapping.h"
#include "base/procfs.h"
#include "counters/clock.h"
#include "inject/shared_memory_registry.h"
#include "recording/trace_losses.h"

#define EXITS_AT_A_TIME 64

struct process_trace {
	struct counters_reader *reader;
	struct usdt_consumer *consumer; /* NULL with a shim */
	u64 shim_code; /* an address in the shim; 0 with a consumer */
	u64 exec_ns; /* when it was found to have called exec, or else UINT64_MAX */
	ino_t program; /* the inode of its executable; 0 for a held command */
	int pidfd; /* -1 if it had gone already */
};

/* A process can be traced both by the shim and by its own USDT probes. */
struct process_traces {
	struct process_trace *shim, *usdt; /* either may be NULL */
	bool has_failed; /* its shim has connected, and could not be accepted */
};

struct traced_processes {
	struct trace_context *trace_context;
	struct pipeline *pipeline;
	unsigned int key; /* of struct process_traces */
	struct shm_registry *registry;
	int epoll_fd;
	GPtrArray *all; /* of struct process_trace */
	bool has_had_any, is_closing;
};

static struct process_traces *traces_of(const struct traced_processes *traced, pid_t pid)
{
	struct process *process = process_table_get(traced->pipeline->processes, pid);

	return process_state(process, traced->key)
		       ?: process_set_state(process, traced->key, g_new0(struct process_traces, 1));
}

static uint64_t update_duration(struct traced_processes *traced)
{
	return traced->trace_context->recording->metadata.duration_ns =
		       counters_clock_read(&traced->trace_context->options->settings.clock);
}

static void close_trace(struct traced_processes *traced, struct process_trace *trace,
			uint64_t end_ns)
{
	struct counters_reader *reader = trace->reader;
	struct shared_memory *shm = reader->shm;
	u32 state = shm->state;
	struct process_traces *traces = traces_of(traced, reader->pid);
	struct backend backend = traced->pipeline->backend;

	/* At the end, probes are detached after the results are written, since that is slow. */
	if (trace->consumer && !traced->is_closing) {
		/* Never during a sweep. The ring has been drained since the table saw the exit. */
		if (!process_table_get(traced->pipeline->processes, reader->pid)->has_exited)
			BACKEND_CALL(backend, drain);
		backend.probes.ops->detach(backend.probes.state, reader->pid);
	}
	*(trace->consumer ? &traces->usdt : &traces->shim) = NULL;
	g_ptr_array_remove_fast(traced->all, trace);
	counters_reader_take_events(reader, true);
	counters_reader_take_counts(reader, MIN(end_ns, trace->exec_ns), true);
	if (state != SHM_HOOKED)
		trace_losses_add(traced->trace_context->recording,
				 state == SHM_UNSUPPORTED ? TRACE_LOSS_UNSUPPORTED
							  : TRACE_LOSS_NEVER_HOOKED,
				 1);
	if (trace->consumer) {
		usdt_consumer_free(trace->consumer);
	} else {
		counters_reader_free(reader);
		shm_registry_drop(traced->registry, shm);
	}
	handle_close(&trace->pidfd);
	g_free(trace);
}

void traced_processes_close_all(struct traced_processes *traced)
{
	if (!traced->all->len)
		return;
	for (guint index = 0; index < traced->all->len; index++)
		shm_registry_release(
			((struct process_trace *)traced->all->pdata[index])->reader->shm);

	uint64_t end_ns = update_duration(traced);

	traced->is_closing = true;
	while (traced->all->len)
		close_trace(traced, traced->all->pdata[0], end_ns);
}

/* A trace is normally closed earlier, as soon as its pidfd shows the exit. */
static void on_remove(void *context, struct process *process, void *state)
{
	struct process_traces *traces = state;

	if (traces->shim)
		close_trace(context, traces->shim, update_duration(context));
	if (traces->usdt)
		close_trace(context, traces->usdt, update_duration(context));
	g_free(traces);
}

struct traced_processes *traced_processes_new(struct trace_context *trace_context,
					      struct pipeline *pipeline)
{
	static const struct process_observer observer = { .on_remove = on_remove };
	struct traced_processes *traced = g_new(struct traced_processes, 1);

	*traced = (struct traced_processes){
		.trace_context = trace_context,
		.pipeline = pipeline,
		.key = process_table_add_observer(pipeline->processes, &observer, traced),
		.registry = shm_registry_new(),
		.epoll_fd = epoll_create1(EPOLL_CLOEXEC),
		.all = g_ptr_array_new(),
	};
	return traced;
}

void traced_processes_free(struct traced_processes *traced)
{
	traced_processes_close_all(traced);
	process_table_remove_observer(traced->pipeline->processes, traced->key);
	shm_registry_free(traced->registry);
	g_ptr_array_unref(traced->all);
	close(traced->epoll_fd);
	g_free(traced);
}

static void add_trace(struct traced_processes *traced, struct process_trace fresh)
{
	struct process_traces *traces = traces_of(traced, fresh.reader->pid);
	struct process_info info =
		process_describe(process_table_get(traced->pipeline->processes, fresh.reader->pid));
	struct process_trace *trace = g_memdup2(&fresh, sizeof(fresh));

	trace->exec_ns = UINT64_MAX;
	trace->program = trace->consumer && traced->trace_context->options->target->awaits_exec &&
					 !traced->has_had_any
				 ? 0
				 : procfs_program(trace->reader->pid);
	trace->pidfd = (int)syscall(SYS_pidfd_open, trace->reader->pid, 0);
	epoll_ctl(traced->epoll_fd, EPOLL_CTL_ADD, trace->pidfd,
		  &(struct epoll_event){ EPOLLIN, { trace } });
	*(trace->consumer ? &traces->usdt : &traces->shim) = trace;
	g_ptr_array_add(traced->all, trace);
	trace->reader->process = recording_add_process(traced->trace_context->recording, &info);
	traced->has_had_any = true;
}

struct shared_memory *traced_processes_accept(struct traced_processes *traced,
					      const struct shim_connection *connection)
{
	pid_t pid = connection->sender.pid,
	      own_pid = connection->memory < 0 ? 0 : procfs_namespace_tid(pid);
	struct process_trace *earlier = traces_of(traced, pid)->shim;
	uint64_t now_ns = update_duration(traced);

	/* The injection found a shim that was running already, and whose hello was in flight. */
	if (earlier && connection->failure == EBUSY && connection->memory < 0)
		return NULL;
	/* A second hello means that the process has called exec. */
	if (earlier)
		close_trace(traced, earlier, MIN(connection->time_ns, now_ns));

	if (connection->failure == ENOEXEC && connection->memory < 0)
		return NULL;

	struct shared_memory *shm = shm_registry_take(traced->registry, connection->memory, false);

	if (!shm) {
		traces_of(traced, pid)->has_failed = true;
		trace_losses_add(traced->trace_context->recording,
				 connection->memory < 0 ? TRACE_LOSS_NO_SHM : TRACE_LOSS_TOO_MANY,
				 1);
		return NULL;
	}
	sources_note_process(traced->trace_context->sources, pid, connection->time_ns,
			     connection->sender.uid, connection->sender.gid);
	add_trace(traced,
		  (struct process_trace){ counters_reader_new(traced->trace_context, shm, pid,
							      own_pid > 0 ? own_pid : pid),
					  .shim_code = connection->code });
	return shm;
}

void traced_processes_take_probe(struct traced_processes *traced, const struct probe_record *record,
				 size_t size, uint32_t stack)
{
	const struct process_trace *trace = traces_of(traced, (pid_t)record->header.pid)->usdt;

	if (trace)
		usdt_consumer_take(trace->consumer, record, size, stack);
}

bool traced_processes_attach_usdt(struct traced_processes *traced, struct module_list *modules,
				  const struct usdt_plan *plan, GError **error)
{
	struct process_trace *earlier = traces_of(traced, modules->pid)->usdt;
	g_autofree char *path = g_strdup_printf("/proc/%d", procfs_live_thread(modules->pid));
	struct stat owner;

	if (earlier)
		close_trace(traced, earlier, update_duration(traced));
	/*
	 * /proc/PID belongs to root if the process is not dumpable. No source file is then read,
	 * unless all the process's ids are root's.
	 */
	if (stat(path, &owner) == 0 && !traced->trace_context->options->target->awaits_exec)
		sources_note_process(traced->trace_context->sources, modules->pid, 0, owner.st_uid,
				     owner.st_gid);

	struct usdt_consumer *consumer = usdt_consumer_new(
		traced->trace_context, traced->pipeline->backend.probes, modules, plan, error);

	if (consumer)
		add_trace(traced,
			  (struct process_trace){ usdt_consumer_reader(consumer), consumer });
	return consumer;
}

static bool has_called_exec(const struct process_trace *trace)
{
	pid_t pid = trace->reader->pid;

	return (trace->shim_code && mapping_lacks_code(pid, trace->shim_code)) ||
	       (trace->program && trace->program != procfs_program(pid));
}

bool traced_processes_has_same_image(struct traced_processes *traced, pid_t pid)
{
	struct process_trace *trace = traces_of(traced, pid)->shim ?: traces_of(traced, pid)->usdt;

	if (!trace)
		return false;

	bool is_same = !has_called_exec(trace);

	trace->exec_ns = is_same ? UINT64_MAX : MIN(trace->exec_ns, update_duration(traced));
	return is_same;
}

bool traced_processes_take_failure(struct traced_processes *traced, pid_t pid)
{
	struct process_traces *traces = traces_of(traced, pid);
	bool has_failed = traces->has_failed;

	traces->has_failed = false;
	return has_failed;
}

unsigned int traced_processes_count(const struct traced_processes *traced)
{
	return traced->all->len;
}

bool traced_processes_has_had_any(const struct traced_processes *traced)
{
	return traced->has_had_any;
}

int traced_processes_fd(const struct traced_processes *traced)
{
	return traced->epoll_fd;
}

bool traced_processes_take_events(struct traced_processes *traced)
{
	struct epoll_event exits[EXITS_AT_A_TIME];
	int count = epoll_wait(traced->epoll_fd, exits, EXITS_AT_A_TIME, 0);
	uint64_t now_ns = update_duration(traced);
	bool is_busy = false;

	for (int index = 0; index < count; index++)
		close_trace(traced, exits[index].data.ptr, now_ns);

	for (guint index = traced->all->len; index--;) {
		struct process_trace *trace = traced->all->pdata[index];

		if (trace->pidfd < 0 && !procfs_exists(trace->reader->pid)) {
			close_trace(traced, trace, now_ns);
			continue;
		}
		counters_reader_watch_threads(trace->reader);
		is_busy |= counters_reader_take_events(trace->reader, false);
	}
	return is_busy;
}

void traced_processes_take_counts(struct traced_processes *traced)
{
	for (guint index = 0; index < traced->all->len; index++) {
		const struct process_trace *trace = traced->all->pdata[index];
		uint64_t now_ns = update_duration(traced);

		pipeline_read_mappings(traced->pipeline, trace->reader->pid);
		counters_reader_take_counts(trace->reader, MIN(now_ns, trace->exec_ns), false);
	}
}
