#include "mode/trace/traced_processes.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file/mapping.h"
#include "base/procfs.h"
#include "counters/clock.h"
#include "inject/shared_memory_registry.h"
#include "recording/trace_losses.h"

#define EXITS_AT_A_TIME 64

struct member {
	struct counters_reader *reader;
	struct usdt_consumer *consumer; /* NULL with a shim */
	u64 shim_code; /* an address in it; 0 with a listener */
	u64 exec_ns; /* when it was found to have called exec, or else UINT64_MAX */
	ino_t program; /* the inode of its executable; 0 for a held command */
	int pidfd; /* -1 if it had gone already */
};

/* A process can have the shim and USDT probes of its own. */
struct members {
	struct member *shim, *usdt; /* either may be NULL */
	bool has_failed; /* its shim has connected, and could not be admitted */
};

struct traced_processes {
	struct trace_context *trace_context;
	struct pipeline *pipeline;
	unsigned int key; /* of struct members */
	struct shm_registry *registry;
	int epoll_fd;
	GPtrArray *all; /* of struct member */
	bool has_had_any, is_closing;
};

static struct members *members_of(const struct traced_processes *traced, pid_t pid)
{
	struct process *process = process_table_get(traced->pipeline->processes, pid);

	return process_state(process, traced->key)
		       ?: process_set_state(process, traced->key, g_new0(struct members, 1));
}

static uint64_t update_duration(struct traced_processes *traced)
{
	return traced->trace_context->recording->metadata.duration_ns =
		       counters_clock_read(&traced->trace_context->options->settings.clock);
}

static void close_member(struct traced_processes *traced, struct member *member, uint64_t end_ns)
{
	struct counters_reader *reader = member->reader;
	struct shared_memory *shm = reader->shm;
	u32 state = shm->state;

	struct members *members = members_of(traced, reader->pid);
	struct backend backend = traced->pipeline->backend;

	/* At the end, probes are detached after the results are written, since that is slow. */
	if (member->consumer && !traced->is_closing) {
		BACKEND_CALL(backend, drain);
		backend.probes.ops->detach(backend.probes.state, reader->pid);
	}
	*(member->consumer ? &members->usdt : &members->shim) = NULL;
	g_ptr_array_remove_fast(traced->all, member);
	counters_reader_take_events(reader, true);
	counters_reader_take_counts(reader, MIN(end_ns, member->exec_ns), true);
	if (state != SHM_HOOKED)
		trace_losses_add(traced->trace_context->recording,
				 state == SHM_UNSUPPORTED ? TRACE_LOSS_UNSUPPORTED
							  : TRACE_LOSS_NEVER_HOOKED,
				 1);
	if (member->consumer) {
		usdt_consumer_free(member->consumer);
	} else {
		counters_reader_free(reader);
		shm_registry_drop(traced->registry, shm);
	}
	if (member->pidfd >= 0)
		close(member->pidfd);
	g_free(member);
}

void traced_processes_close_all(struct traced_processes *traced)
{
	if (!traced->all->len)
		return;
	for (guint index = 0; index < traced->all->len; index++)
		shm_registry_release(((struct member *)traced->all->pdata[index])->reader->shm);

	uint64_t end_ns = update_duration(traced);

	traced->is_closing = true;
	while (traced->all->len)
		close_member(traced, traced->all->pdata[0], end_ns);
}

/* A member is closed as soon as its pidfd shows the exit. This is for one that has no pidfd. */
static void on_remove(void *context, struct process *process, void *state)
{
	struct members *members = state;

	if (members->shim)
		close_member(context, members->shim, update_duration(context));
	if (members->usdt)
		close_member(context, members->usdt, update_duration(context));
	g_free(members);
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

static void add_member(struct traced_processes *traced, struct member fresh)
{
	struct members *members = members_of(traced, fresh.reader->pid);
	struct process_info info =
		process_describe(process_table_get(traced->pipeline->processes, fresh.reader->pid));
	struct member *member = g_memdup2(&fresh, sizeof(fresh));

	member->exec_ns = UINT64_MAX;
	member->program = member->consumer && traced->trace_context->options->target->held &&
					  !traced->has_had_any
				  ? 0
				  : procfs_program(member->reader->pid);
	member->pidfd = (int)syscall(SYS_pidfd_open, member->reader->pid, 0);
	epoll_ctl(traced->epoll_fd, EPOLL_CTL_ADD, member->pidfd,
		  &(struct epoll_event){ EPOLLIN, { member } });
	*(member->consumer ? &members->usdt : &members->shim) = member;
	g_ptr_array_add(traced->all, member);
	recording_add_process(traced->trace_context->recording, &info);
	traced->has_had_any = true;
}

struct shared_memory *traced_processes_admit(struct traced_processes *traced,
					     const struct shim_connection *connection)
{
	pid_t pid = connection->sender.pid,
	      own_pid = connection->memory < 0 ? 0 : procfs_namespace_tid(pid);
	struct member *earlier = members_of(traced, pid)->shim;
	uint64_t now_ns = update_duration(traced);

	/* We have injected into one whose own greeting was on its way. */
	if (earlier && connection->failure == EBUSY && connection->memory < 0)
		return NULL;
	/* It has called exec. */
	if (earlier)
		close_member(traced, earlier, MIN(connection->time_ns, now_ns));

	if (connection->failure == ENOEXEC && connection->memory < 0)
		return NULL;

	struct shared_memory *shm = shm_registry_take(traced->registry, connection->memory, false);

	if (!shm) {
		members_of(traced, pid)->has_failed = true;
		trace_losses_add(traced->trace_context->recording,
				 connection->memory < 0 ? TRACE_LOSS_NO_SHM : TRACE_LOSS_TOO_MANY,
				 1);
		return NULL;
	}
	sources_note_process(traced->trace_context->sources, pid, connection->time_ns,
			     connection->sender.uid, connection->sender.gid);
	add_member(traced, (struct member){ counters_reader_new(traced->trace_context, shm, pid,
								own_pid > 0 ? own_pid : pid),
					    .shim_code = connection->code });
	return shm;
}

void traced_processes_take_probe(struct traced_processes *traced, const struct probe_record *record,
				 size_t size, uint32_t stack)
{
	const struct member *member = members_of(traced, (pid_t)record->header.pid)->usdt;

	if (member)
		usdt_consumer_take(member->consumer, record, size, stack);
}

bool traced_processes_attach_usdt(struct traced_processes *traced, struct module_list *modules,
				  const struct usdt_plan *plan, GError **error)
{
	struct member *earlier = members_of(traced, modules->pid)->usdt;
	g_autofree char *path = g_strdup_printf("/proc/%d", procfs_live_thread(modules->pid));
	struct stat owner;

	if (earlier)
		close_member(traced, earlier, update_duration(traced));
	/* That is root for a process with ids in doubt, and then no file is read unless all of its
	 * ids are. */
	if (stat(path, &owner) == 0 && !traced->trace_context->options->target->held)
		sources_note_process(traced->trace_context->sources, modules->pid, 0, owner.st_uid,
				     owner.st_gid);

	struct usdt_consumer *consumer = usdt_consumer_new(
		traced->trace_context, traced->pipeline->backend.probes, modules, plan, error);

	if (consumer)
		add_member(traced, (struct member){ usdt_consumer_reader(consumer), consumer });
	return consumer;
}

static bool has_called_exec(const struct member *member)
{
	pid_t pid = member->reader->pid;

	return (member->shim_code && mapping_lacks_code(pid, member->shim_code)) ||
	       (member->program && member->program != procfs_program(pid));
}

bool traced_processes_has_same_image(struct traced_processes *traced, pid_t pid)
{
	struct member *member = members_of(traced, pid)->shim ?: members_of(traced, pid)->usdt;

	if (!member)
		return false;

	bool is_same = !has_called_exec(member);

	member->exec_ns = is_same ? UINT64_MAX : MIN(member->exec_ns, update_duration(traced));
	return is_same;
}

bool traced_processes_take_failure(struct traced_processes *traced, pid_t pid)
{
	struct members *members = members_of(traced, pid);
	bool has_failed = members->has_failed;

	members->has_failed = false;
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
		close_member(traced, exits[index].data.ptr, now_ns);

	for (guint index = traced->all->len; index--;) {
		struct member *member = traced->all->pdata[index];

		if (member->pidfd < 0 && !procfs_exists(member->reader->pid))
			close_member(traced, member, now_ns);
		else
			is_busy |= counters_reader_take_events(member->reader, false);
	}
	return is_busy;
}

void traced_processes_take_counts(struct traced_processes *traced)
{
	for (guint index = 0; index < traced->all->len; index++) {
		const struct member *member = traced->all->pdata[index];
		uint64_t now_ns = update_duration(traced);

		counters_reader_take_counts(member->reader, MIN(now_ns, member->exec_ns), false);
	}
}
