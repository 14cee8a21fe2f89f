#include "trace/roster.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "ledger/clock_x86_64.h"
#include "process/mapping.h"
#include "process/procfs.h"
#include "trace/keeper.h"
#include "trace/shortfalls.h"

#define EXITS_AT_A_TIME 64

struct member {
	struct account *account;
	struct listener *listener; /* NULL with a shim */
	u64 shim_code; /* an address in it; 0 with a listener */
	u64 exec_ns; /* when it was found to have called exec, or else UINT64_MAX */
	ino_t program; /* 0 for a held command */
	int pidfd; /* -1 if it had gone already */
};

struct roster {
	struct books *books;
	struct keeper *keeper;
	struct taps *taps;
	GHashTable *shims, *listeners; /* of struct member, by pid */
	int epoll_fd;
	GHashTable *failures; /* pids */
	bool has_had_any;
};

struct roster *roster_new(struct books *books)
{
	struct roster roster = { books,
				 keeper_new(),
				 NULL,
				 g_hash_table_new(NULL, NULL),
				 g_hash_table_new(NULL, NULL),
				 epoll_create1(EPOLL_CLOEXEC),
				 g_hash_table_new(NULL, NULL) };

	return g_memdup2(&roster, sizeof(roster));
}

static uint64_t look_at_clock(struct roster *roster)
{
	return roster->books->recording->about.duration_ns =
		       ledger_clock_read(&roster->books->options->settings.clock);
}

static void close_member(struct roster *roster, struct member *member, uint64_t end_ns)
{
	struct account *account = member->account;
	struct segment *segment = account->segment;
	u32 state = segment->state;

	if (member->listener && roster->taps)
		taps_detach(roster->taps, account->pid);
	g_hash_table_remove(member->listener ? roster->listeners : roster->shims,
			    GINT_TO_POINTER(account->pid));
	account_take_events(account, true);
	account_take_counts(account, MIN(end_ns, member->exec_ns), true);
	if (state != SEGMENT_HOOKED)
		shortfalls_add(
			roster->books->recording,
			state == SEGMENT_UNSUPPORTED ? SHORT_UNSUPPORTED : SHORT_NEVER_HOOKED, 1);
	if (member->listener) {
		listener_free(member->listener);
	} else {
		account_free(account);
		keeper_drop(roster->keeper, segment);
	}
	if (member->pidfd >= 0)
		close(member->pidfd);
	g_free(member);
}

static GList *list_members(const struct roster *roster)
{
	return g_list_concat(g_hash_table_get_values(roster->shims),
			     g_hash_table_get_values(roster->listeners));
}

void roster_close_all(struct roster *roster)
{
	g_autoptr(GList) members = list_members(roster);

	if (!members)
		return;
	for (const GList *at = members; at; at = at->next)
		keeper_release(((struct member *)at->data)->account->segment);

	uint64_t end_ns = look_at_clock(roster);

	/* The taps are taken off later, since that is slow. */
	roster->taps = NULL;
	for (const GList *at = members; at; at = at->next)
		close_member(roster, at->data, end_ns);
}

void roster_free(struct roster *roster)
{
	roster_close_all(roster);
	keeper_free(roster->keeper);
	g_hash_table_unref(roster->shims);
	g_hash_table_unref(roster->listeners);
	g_hash_table_unref(roster->failures);
	close(roster->epoll_fd);
	g_free(roster);
}

static void add_member(struct roster *roster, GHashTable *table, struct member fresh)
{
	struct member *member = g_memdup2(&fresh, sizeof(fresh));

	member->exec_ns = UINT64_MAX;
	member->program =
		member->listener && roster->books->options->target->held && !roster->has_had_any
			? 0
			: procfs_program(member->account->pid);
	member->pidfd = (int)syscall(SYS_pidfd_open, member->account->pid, 0);
	epoll_ctl(roster->epoll_fd, EPOLL_CTL_ADD, member->pidfd,
		  &(struct epoll_event){ EPOLLIN, { member } });
	g_hash_table_insert(table, GINT_TO_POINTER(member->account->pid), member);
	roster->has_had_any = true;
}

struct segment *roster_admit(struct roster *roster, const struct arrival *arrival)
{
	pid_t pid = arrival->sender.pid, own_pid = arrival->memory < 0 ? 0 : procfs_own_id(pid);
	struct member *earlier = g_hash_table_lookup(roster->shims, GINT_TO_POINTER(pid));
	uint64_t now_ns = look_at_clock(roster);

	/* We have injected into one whose own greeting was on its way. */
	if (earlier && arrival->failure == EBUSY && arrival->memory < 0)
		return NULL;
	/* It has called exec. */
	if (earlier)
		close_member(roster, earlier, MIN(arrival->time_ns, now_ns));

	if (arrival->failure == ENOEXEC && arrival->memory < 0)
		return NULL;

	struct segment *segment = keeper_take(roster->keeper, arrival->memory, false);

	if (!segment) {
		g_hash_table_add(roster->failures, GINT_TO_POINTER(pid));
		shortfalls_add(roster->books->recording,
			       arrival->memory < 0 ? SHORT_NO_SEGMENT : SHORT_TOO_MANY, 1);
		return NULL;
	}
	sources_note_process(roster->books->sources, pid, arrival->time_ns, arrival->sender.uid,
			     arrival->sender.gid);
	add_member(roster, roster->shims,
		   (struct member){
			   account_new(roster->books, segment, pid, own_pid > 0 ? own_pid : pid),
			   .shim_code = arrival->code });
	return segment;
}

static void pass_on(void *context, const struct tapped *tapped)
{
	const struct roster *roster = context;
	const struct member *member =
		g_hash_table_lookup(roster->listeners, GUINT_TO_POINTER(tapped->header->pid));

	if (member)
		listener_take(member->listener, (const void *)tapped->header, tapped->size,
			      tapped->stack);
}

bool roster_listen(struct roster *roster, struct taps *taps, struct survey *survey,
		   const struct offer *offer, GError **error)
{
	struct member *earlier =
		g_hash_table_lookup(roster->listeners, GINT_TO_POINTER(survey->pid));
	g_autofree char *path = g_strdup_printf("/proc/%d", procfs_live_thread(survey->pid));
	struct stat owner;

	roster->taps = taps;
	taps_listen(taps, pass_on, roster);
	if (earlier)
		close_member(roster, earlier, look_at_clock(roster));
	/* That is root for a process with ids in doubt, and then no file is read unless all of its
	 * ids are. */
	if (stat(path, &owner) == 0 && !roster->books->options->target->held)
		sources_note_process(roster->books->sources, survey->pid, 0, owner.st_uid,
				     owner.st_gid);

	struct listener *listener = listener_new(roster->books, taps, survey, offer, error);

	if (listener)
		add_member(roster, roster->listeners,
			   (struct member){ listener_account(listener), listener });
	return listener;
}

static bool has_called_exec(const struct member *member)
{
	pid_t pid = member->account->pid;

	return (member->shim_code && mapping_lacks_code(pid, member->shim_code)) ||
	       (member->program && member->program != procfs_program(pid));
}

bool roster_check(struct roster *roster, pid_t pid)
{
	struct member *member =
		g_hash_table_lookup(roster->shims, GINT_TO_POINTER(pid))
			?: g_hash_table_lookup(roster->listeners, GINT_TO_POINTER(pid));

	if (!member)
		return false;

	bool is_same = !has_called_exec(member);

	member->exec_ns = is_same ? UINT64_MAX : MIN(member->exec_ns, look_at_clock(roster));
	return is_same;
}

bool roster_take_failure(struct roster *roster, pid_t pid)
{
	return g_hash_table_remove(roster->failures, GINT_TO_POINTER(pid));
}

unsigned int roster_count(const struct roster *roster)
{
	g_autoptr(GList) members = list_members(roster);

	return g_list_length(members);
}

bool roster_has_had_any(const struct roster *roster)
{
	return roster->has_had_any;
}

int roster_fd(const struct roster *roster)
{
	return roster->epoll_fd;
}

bool roster_take_events(struct roster *roster)
{
	struct epoll_event exits[EXITS_AT_A_TIME];
	int count = epoll_wait(roster->epoll_fd, exits, EXITS_AT_A_TIME, 0);
	uint64_t now_ns = look_at_clock(roster);
	bool is_busy = false;

	for (int index = 0; index < count; index++)
		close_member(roster, exits[index].data.ptr, now_ns);

	g_autoptr(GList) members = list_members(roster);

	for (const GList *at = members; at; at = at->next) {
		struct member *member = at->data;

		if (member->pidfd < 0 && !procfs_exists(member->account->pid))
			close_member(roster, member, now_ns);
		else
			is_busy |= account_take_events(member->account, false);
	}
	return is_busy;
}

void roster_take_counts(struct roster *roster)
{
	g_autoptr(GList) members = list_members(roster);

	for (const GList *at = members; at; at = at->next) {
		const struct member *member = at->data;
		uint64_t now_ns = look_at_clock(roster);

		account_take_counts(member->account, MIN(now_ns, member->exec_ns), false);
	}
}
