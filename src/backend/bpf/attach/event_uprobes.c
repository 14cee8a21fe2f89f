#include "backend/bpf/attach/event_uprobes.h"

#include <errno.h>
#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "backend/bpf/attach/uprobe.h"
#include "base/procfs.h"
#include "process/probe_site.h"

struct followed {
	struct uprobe *probe; /* NULL if it could not be attached */
	struct stat file;
	uint64_t start_ticks;
	/* Of its image, at the last look. */
	u64 start_ns;
	guint regions;
	u32 generation;
	bool is_current, was_late;
};

struct event_uprobes {
	const struct capture_options *options;
	struct bpf_program *program;
	struct probe_site site;
	GHashTable *processes; /* struct followed by pid */
	struct detacher *detacher;
};

static struct followed *add_process(struct event_uprobes *perf_events, pid_t pid)
{
	struct followed *followed = g_new0(struct followed, 1);

	followed->start_ticks = procfs_start_ticks(pid);
	followed->is_current = true;
	g_hash_table_insert(perf_events->processes, GINT_TO_POINTER(pid), followed);
	return followed;
}

/* An overlay shows a file under another device number, and can show it under two inode numbers. */
static bool may_be_one_inode(int fd, const struct stat *status, const struct stat *other)
{
	struct statfs system;

	return status->st_dev != other->st_dev || status->st_ino == other->st_ino ||
	       fstatfs(fd, &system) < 0 || system.f_type == OVERLAYFS_SUPER_MAGIC;
}

/* Takes `own`, where its descriptor is not -1. Returns an errno. */
static int attach_process(struct event_uprobes *perf_events, struct followed *followed, pid_t pid,
			  const struct probe_site *own)
{
	const struct event *event = perf_events->options->event;
	const struct probe_site *site = own->fd >= 0 ? own : &perf_events->site;
	struct uprobe *previous = followed->probe;
	struct stat previous_file = followed->file;

	fstat(site->fd, &followed->file);
	/*
	 * Detaching takes 0.1 s or more, so the new probe is attached first, unless an event might
	 * then count twice: both files may be one inode, or the old probe would wait in the
	 * detacher's queue, where it could still be when its file is loaded and probed again.
	 */
	if (may_be_one_inode(site->fd, &followed->file, &previous_file) ||
	    detacher_has_queue(perf_events->detacher))
		uprobe_free(g_steal_pointer(&previous), NULL);
	followed->probe = uprobe_attach(&(struct uprobe_request){
		perf_events->program, pid, site->fd, pid, event->provider,
		event->kind == EVENT_FUNCTION ? NULL : event->name, site->offset });

	int code = followed->probe ? 0 : errno;

	uprobe_free(previous, perf_events->detacher);
	if (own->fd >= 0)
		close(own->fd);
	return code;
}

static bool attach_processes(struct event_uprobes *perf_events, GError **error)
{
	const struct capture_options *options = perf_events->options;

	if (!probe_site_find(&perf_events->site, options, error))
		return false;
	for (guint index = 0; index < options->pids->len; index++) {
		pid_t pid = g_array_index(options->pids, pid_t, index);
		struct probe_site own = { .fd = -1 };

		if (g_hash_table_contains(perf_events->processes, GINT_TO_POINTER(pid)))
			continue;
		/* Each may have a copy of its own, as in a container. */
		if (!options->held)
			probe_site_find_mapped(&own, options->event, pid);

		int code = attach_process(perf_events, add_process(perf_events, pid), pid, &own);

		if (code) {
			g_set_error(error, G_FILE_ERROR, g_file_error_from_errno(code),
				    "cannot attach to %s: %s\nThe kernel needs "
				    "CONFIG_UPROBE_EVENTS, and "
				    "cannot probe every instruction.",
				    options->event->text, g_strerror(code));
			return false;
		}
	}
	return true;
}

struct event_uprobes *event_uprobes_new(const struct capture_options *options,
					const struct bpf_loader *loader, GError **error)
{
	enum event_kind kind = options->event->kind;
	struct event_uprobes *perf_events = g_new(struct event_uprobes, 1);

	*perf_events = (struct event_uprobes){
		.options = options,
		.program = bpf_loader_event_program(loader, kind),
		.site = { .fd = -1 },
		.processes = g_hash_table_new_full(NULL, NULL, NULL, g_free),
		.detacher = kind == EVENT_FUNCTION ? detacher_new() : NULL,
	};
	if (!attach_processes(perf_events, error))
		g_clear_pointer(&perf_events, event_uprobes_free);
	return perf_events;
}

static gboolean let_go(void *pid, void *followed, void *perf_events)
{
	uprobe_free(((struct followed *)followed)->probe,
		    ((struct event_uprobes *)perf_events)->detacher);
	return true;
}

void event_uprobes_free(struct event_uprobes *perf_events)
{
	if (!perf_events)
		return;
	g_hash_table_foreach_remove(perf_events->processes, let_go, perf_events);
	detacher_free(perf_events->detacher);
	if (perf_events->site.fd >= 0)
		close(perf_events->site.fd);
	g_hash_table_unref(perf_events->processes);
	g_free(perf_events);
}

static bool has_file(const struct image *image, const struct stat *wanted)
{
	const GArray *regions = image->space.regions;

	for (guint index = 0; index < regions->len; index++) {
		const struct code_file *file = g_array_index(regions, struct region, index).file;

		if (file && file->status.st_dev == wanted->st_dev &&
		    file->status.st_ino == wanted->st_ino)
			return true;
	}
	return false;
}

/* NULL for a process that is new, even if its id is not. */
static struct followed *find_process(struct event_uprobes *perf_events, const struct image *image)
{
	struct followed *followed =
		g_hash_table_lookup(perf_events->processes, GINT_TO_POINTER(image->pid));
	uint64_t start_ticks = followed && followed->start_ns != image->start_ns
				       ? procfs_start_ticks(image->pid)
				       : 0;

	if (!start_ticks || start_ticks == followed->start_ticks)
		return followed;
	let_go(NULL, followed, perf_events);
	g_hash_table_remove(perf_events->processes, GINT_TO_POINTER(image->pid));
	return NULL;
}

/* Returns whether its mappings have changed since the last look. */
static bool look_at(struct followed *followed, const struct image *image)
{
	bool has_changed = followed->start_ns != image->start_ns ||
			   followed->regions != image->space.regions->len ||
			   followed->generation != image->generation;

	followed->start_ns = image->start_ns;
	followed->regions = image->space.regions->len;
	followed->generation = image->generation;
	followed->is_current = true;
	return has_changed;
}

enum capture_loss event_uprobes_follow(struct event_uprobes *perf_events, const struct image *image)
{
	struct followed *known = find_process(perf_events, image);
	struct followed *followed = known ?: add_process(perf_events, image->pid);
	struct probe_site own;

	if (!look_at(followed, image) && known)
		return LOST_NOTHING;
	if (known && has_file(image, &followed->file))
		return LOST_NOTHING;
	if (!probe_site_find_in_image(&own, perf_events->options->event, image) && known)
		return LOST_NOTHING;

	int code = attach_process(perf_events, followed, image->pid, &own);
	bool was_late = followed->was_late;

	followed->was_late = true;
	if (code && code != ESRCH)
		return EVENTS_UNPROBED;
	return was_late ? LOST_NOTHING : EVENTS_PROBED_LATE;
}

unsigned int event_uprobes_renew(struct event_uprobes *perf_events, const struct bpf_loader *loader)
{
	g_autoptr(GHashTable) execs = bpf_loader_take_thread_execs(loader);
	GHashTableIter iterator;
	struct followed *followed;
	unsigned int count = 0;
	void *pid;

	g_hash_table_iter_init(&iterator, perf_events->processes);
	while (g_hash_table_iter_next(&iterator, &pid, (void **)&followed))
		count += followed->probe && uprobe_renew(followed->probe, execs);
	return count;
}

static gboolean let_go_if_gone(void *pid, void *pointer, void *perf_events)
{
	struct followed *followed = pointer;
	bool is_current = followed->is_current;

	followed->is_current = false;
	return !is_current && let_go(pid, followed, perf_events);
}

void event_uprobes_sweep(struct event_uprobes *perf_events)
{
	g_hash_table_foreach_remove(perf_events->processes, let_go_if_gone, perf_events);
}
