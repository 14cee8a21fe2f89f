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
	ino_t program; /* 0 for a held command */
	int pidfd; /* -1 if it had gone already */
};

struct traced_processes {
	struct trace_context *trace_context;
	struct shm_registry *registry;
	struct probe_events *probe_events;
	GHashTable *shims, *consumers; /* of struct member, by pid */
	int epoll_fd;
	GHashTable *failures; /* pids */
	bool has_had_any;
};

struct traced_processes *traced_processes_new(struct trace_context *trace_context)
{
	struct traced_processes traced = { trace_context,
					   shm_registry_new(),
					   NULL,
					   g_hash_table_new(NULL, NULL),
					   g_hash_table_new(NULL, NULL),
					   epoll_create1(EPOLL_CLOEXEC),
					   g_hash_table_new(NULL, NULL) };

	return g_memdup2(&traced, sizeof(traced));
}

static uint64_t look_at_clock(struct traced_processes *traced)
{
	return traced->trace_context->recording->metadata.duration_ns =
		       counters_clock_read(&traced->trace_context->options->settings.clock);
}

static void close_member(struct traced_processes *traced, struct member *member, uint64_t end_ns)
{
	struct counters_reader *reader = member->reader;
	struct shared_memory *shm = reader->shm;
	u32 state = shm->state;

	if (member->consumer && traced->probe_events)
		probe_events_detach(traced->probe_events, reader->pid);
	g_hash_table_remove(member->consumer ? traced->consumers : traced->shims,
			    GINT_TO_POINTER(reader->pid));
	counters_reader_take_events(reader, true);
	counters_reader_take_counts(reader, MIN(end_ns, member->exec_ns), true);
	if (state != SHM_HOOKED)
		trace_losses_add(traced->trace_context->recording,
				 state == SHM_UNSUPPORTED ? SHORT_UNSUPPORTED : SHORT_NEVER_HOOKED,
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

static GList *list_members(const struct traced_processes *traced)
{
	return g_list_concat(g_hash_table_get_values(traced->shims),
			     g_hash_table_get_values(traced->consumers));
}

void traced_processes_close_all(struct traced_processes *traced)
{
	g_autoptr(GList) members = list_members(traced);

	if (!members)
		return;
	for (const GList *at = members; at; at = at->next)
		shm_registry_release(((struct member *)at->data)->reader->shm);

	uint64_t end_ns = look_at_clock(traced);

	/* The taps are taken off later, since that is slow. */
	traced->probe_events = NULL;
	for (const GList *at = members; at; at = at->next)
		close_member(traced, at->data, end_ns);
}

void traced_processes_free(struct traced_processes *traced)
{
	traced_processes_close_all(traced);
	shm_registry_free(traced->registry);
	g_hash_table_unref(traced->shims);
	g_hash_table_unref(traced->consumers);
	g_hash_table_unref(traced->failures);
	close(traced->epoll_fd);
	g_free(traced);
}

static void add_member(struct traced_processes *traced, GHashTable *table, struct member fresh)
{
	struct member *member = g_memdup2(&fresh, sizeof(fresh));

	member->exec_ns = UINT64_MAX;
	member->program = member->consumer && traced->trace_context->options->target->held &&
					  !traced->has_had_any
				  ? 0
				  : procfs_program(member->reader->pid);
	member->pidfd = (int)syscall(SYS_pidfd_open, member->reader->pid, 0);
	epoll_ctl(traced->epoll_fd, EPOLL_CTL_ADD, member->pidfd,
		  &(struct epoll_event){ EPOLLIN, { member } });
	g_hash_table_insert(table, GINT_TO_POINTER(member->reader->pid), member);
	traced->has_had_any = true;
}

struct shared_memory *traced_processes_admit(struct traced_processes *traced,
					     const struct shim_connection *connection)
{
	pid_t pid = connection->sender.pid,
	      own_pid = connection->memory < 0 ? 0 : procfs_own_id(pid);
	struct member *earlier = g_hash_table_lookup(traced->shims, GINT_TO_POINTER(pid));
	uint64_t now_ns = look_at_clock(traced);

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
		g_hash_table_add(traced->failures, GINT_TO_POINTER(pid));
		trace_losses_add(traced->trace_context->recording,
				 connection->memory < 0 ? SHORT_NO_SHM : SHORT_TOO_MANY, 1);
		return NULL;
	}
	sources_note_process(traced->trace_context->sources, pid, connection->time_ns,
			     connection->sender.uid, connection->sender.gid);
	add_member(traced, traced->shims,
		   (struct member){ counters_reader_new(traced->trace_context, shm, pid,
							own_pid > 0 ? own_pid : pid),
				    .shim_code = connection->code });
	return shm;
}

static void pass_on(void *context, const struct probe_event *probe_event)
{
	const struct traced_processes *traced = context;
	const struct member *member =
		g_hash_table_lookup(traced->consumers, GUINT_TO_POINTER(probe_event->header->pid));

	if (member)
		usdt_consumer_take(member->consumer, (const void *)probe_event->header,
				   probe_event->size, probe_event->stack);
}

bool traced_processes_listen(struct traced_processes *traced, struct probe_events *probe_events,
			     struct module_list *modules, const struct usdt_plan *plan,
			     GError **error)
{
	struct member *earlier =
		g_hash_table_lookup(traced->consumers, GINT_TO_POINTER(modules->pid));
	g_autofree char *path = g_strdup_printf("/proc/%d", procfs_live_thread(modules->pid));
	struct stat owner;

	traced->probe_events = probe_events;
	probe_events_listen(probe_events, pass_on, traced);
	if (earlier)
		close_member(traced, earlier, look_at_clock(traced));
	/* That is root for a process with ids in doubt, and then no file is read unless all of its
	 * ids are. */
	if (stat(path, &owner) == 0 && !traced->trace_context->options->target->held)
		sources_note_process(traced->trace_context->sources, modules->pid, 0, owner.st_uid,
				     owner.st_gid);

	struct usdt_consumer *consumer =
		usdt_consumer_new(traced->trace_context, probe_events, modules, plan, error);

	if (consumer)
		add_member(traced, traced->consumers,
			   (struct member){ usdt_consumer_reader(consumer), consumer });
	return consumer;
}

static bool has_called_exec(const struct member *member)
{
	pid_t pid = member->reader->pid;

	return (member->shim_code && mapping_lacks_code(pid, member->shim_code)) ||
	       (member->program && member->program != procfs_program(pid));
}

bool traced_processes_check(struct traced_processes *traced, pid_t pid)
{
	struct member *member =
		g_hash_table_lookup(traced->shims, GINT_TO_POINTER(pid))
			?: g_hash_table_lookup(traced->consumers, GINT_TO_POINTER(pid));

	if (!member)
		return false;

	bool is_same = !has_called_exec(member);

	member->exec_ns = is_same ? UINT64_MAX : MIN(member->exec_ns, look_at_clock(traced));
	return is_same;
}

bool traced_processes_take_failure(struct traced_processes *traced, pid_t pid)
{
	return g_hash_table_remove(traced->failures, GINT_TO_POINTER(pid));
}

unsigned int traced_processes_count(const struct traced_processes *traced)
{
	g_autoptr(GList) members = list_members(traced);

	return g_list_length(members);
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
	uint64_t now_ns = look_at_clock(traced);
	bool is_busy = false;

	for (int index = 0; index < count; index++)
		close_member(traced, exits[index].data.ptr, now_ns);

	g_autoptr(GList) members = list_members(traced);

	for (const GList *at = members; at; at = at->next) {
		struct member *member = at->data;

		if (member->pidfd < 0 && !procfs_exists(member->reader->pid))
			close_member(traced, member, now_ns);
		else
			is_busy |= counters_reader_take_events(member->reader, false);
	}
	return is_busy;
}

void traced_processes_take_counts(struct traced_processes *traced)
{
	g_autoptr(GList) members = list_members(traced);

	for (const GList *at = members; at; at = at->next) {
		const struct member *member = at->data;
		uint64_t now_ns = look_at_clock(traced);

		counters_reader_take_counts(member->reader, MIN(now_ns, member->exec_ns), false);
	}
}
