#include "capture/file_triggers.h"

#include <errno.h>
#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "capture/file_probe.h"
#include "capture/probe_site.h"
#include "process/procfs.h"

struct followed {
	struct file_probe *probe; /* NULL if it could not be attached */
	struct stat file;
	uint64_t start_ticks;
	/* Of its image, at the last look. */
	u64 start_ns;
	guint regions;
	u32 generation;
	bool is_current, was_late;
};

struct file_triggers {
	const struct capture_options *options;
	struct bpf_program *program;
	struct probe_site site;
	GHashTable *processes; /* struct followed by pid */
	struct detacher *detacher;
};

static struct followed *add_process(struct file_triggers *triggers, pid_t pid)
{
	struct followed *followed = g_new0(struct followed, 1);

	followed->start_ticks = procfs_start_ticks(pid);
	followed->is_current = true;
	g_hash_table_insert(triggers->processes, GINT_TO_POINTER(pid), followed);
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
static int attach_process(struct file_triggers *triggers, struct followed *followed, pid_t pid,
			  const struct probe_site *own)
{
	const struct event *event = triggers->options->event;
	const struct probe_site *site = own->fd >= 0 ? own : &triggers->site;
	struct file_probe *previous = followed->probe;
	struct stat previous_file = followed->file;

	fstat(site->fd, &followed->file);
	/*
	 * Detaching takes 0.1 s or more, so the new probe is attached first, unless an event might
	 * then count twice: both files may be one inode, or the old probe would wait in the
	 * detacher's queue, where it could still be when its file is loaded and probed again.
	 */
	if (may_be_one_inode(site->fd, &followed->file, &previous_file) ||
	    detacher_has_queue(triggers->detacher))
		file_probe_free(g_steal_pointer(&previous), NULL);
	followed->probe = file_probe_attach(&(struct file_probe_request){
		triggers->program, pid, site->fd, pid, event->provider,
		event->kind == EVENT_FUNCTION ? NULL : event->name, site->offset });

	int code = followed->probe ? 0 : errno;

	file_probe_free(previous, triggers->detacher);
	if (own->fd >= 0)
		close(own->fd);
	return code;
}

static bool attach_processes(struct file_triggers *triggers, GError **error)
{
	const struct capture_options *options = triggers->options;

	if (!probe_site_find(&triggers->site, options, error))
		return false;
	for (guint index = 0; index < options->pids->len; index++) {
		pid_t pid = g_array_index(options->pids, pid_t, index);
		struct probe_site own = { .fd = -1 };

		if (g_hash_table_contains(triggers->processes, GINT_TO_POINTER(pid)))
			continue;
		/* Each may have a copy of its own, as in a container. */
		if (!options->held)
			probe_site_find_mapped(&own, options->event, pid);

		int code = attach_process(triggers, add_process(triggers, pid), pid, &own);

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

struct file_triggers *file_triggers_new(const struct capture_options *options,
					const struct probes *probes, GError **error)
{
	enum event_kind kind = options->event->kind;
	struct file_triggers *triggers = g_new(struct file_triggers, 1);

	*triggers = (struct file_triggers){
		.options = options,
		.program = probes_event_program(probes, kind),
		.site = { .fd = -1 },
		.processes = g_hash_table_new_full(NULL, NULL, NULL, g_free),
		.detacher = kind == EVENT_FUNCTION ? detacher_new() : NULL,
	};
	if (!attach_processes(triggers, error))
		g_clear_pointer(&triggers, file_triggers_free);
	return triggers;
}

static gboolean let_go(void *pid, void *followed, void *triggers)
{
	file_probe_free(((struct followed *)followed)->probe,
			((struct file_triggers *)triggers)->detacher);
	return true;
}

void file_triggers_free(struct file_triggers *triggers)
{
	if (!triggers)
		return;
	g_hash_table_foreach_remove(triggers->processes, let_go, triggers);
	detacher_free(triggers->detacher);
	if (triggers->site.fd >= 0)
		close(triggers->site.fd);
	g_hash_table_unref(triggers->processes);
	g_free(triggers);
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
static struct followed *find_process(struct file_triggers *triggers, const struct image *image)
{
	struct followed *followed =
		g_hash_table_lookup(triggers->processes, GINT_TO_POINTER(image->pid));
	uint64_t start_ticks = followed && followed->start_ns != image->start_ns
				       ? procfs_start_ticks(image->pid)
				       : 0;

	if (!start_ticks || start_ticks == followed->start_ticks)
		return followed;
	let_go(NULL, followed, triggers);
	g_hash_table_remove(triggers->processes, GINT_TO_POINTER(image->pid));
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

enum capture_loss file_triggers_follow(struct file_triggers *triggers, const struct image *image)
{
	struct followed *known = find_process(triggers, image);
	struct followed *followed = known ?: add_process(triggers, image->pid);
	struct probe_site own;

	if (!look_at(followed, image) && known)
		return LOST_NOTHING;
	if (known && has_file(image, &followed->file))
		return LOST_NOTHING;
	if (!probe_site_find_in_image(&own, triggers->options->event, image) && known)
		return LOST_NOTHING;

	int code = attach_process(triggers, followed, image->pid, &own);
	bool was_late = followed->was_late;

	followed->was_late = true;
	if (code && code != ESRCH)
		return EVENTS_UNPROBED;
	return was_late ? LOST_NOTHING : EVENTS_PROBED_LATE;
}

unsigned int file_triggers_renew(struct file_triggers *triggers, const struct probes *probes)
{
	g_autoptr(GHashTable) execs = probes_take_thread_execs(probes);
	GHashTableIter iterator;
	struct followed *followed;
	unsigned int count = 0;
	void *pid;

	g_hash_table_iter_init(&iterator, triggers->processes);
	while (g_hash_table_iter_next(&iterator, &pid, (void **)&followed))
		count += followed->probe && file_probe_renew(followed->probe, execs);
	return count;
}

static gboolean let_go_if_gone(void *pid, void *pointer, void *triggers)
{
	struct followed *followed = pointer;
	bool is_current = followed->is_current;

	followed->is_current = false;
	return !is_current && let_go(pid, followed, triggers);
}

void file_triggers_sweep(struct file_triggers *triggers)
{
	g_hash_table_foreach_remove(triggers->processes, let_go_if_gone, triggers);
}
