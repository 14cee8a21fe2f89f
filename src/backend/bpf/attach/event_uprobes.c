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
	/* Of its image, when that was last examined. */
	u64 start_ns;
	guint regions;
	u32 generation;
	bool was_late;
};

struct event_uprobes {
	const struct backend_config *config;
	struct bpf_program *program;
	struct probe_site site;
	struct process_table *processes;
	unsigned int key; /* of struct followed */
	struct detacher *detacher;
};

static struct followed *add_process(struct event_uprobes *uprobes, struct process *process)
{
	struct followed *followed = g_new0(struct followed, 1);

	followed->start_ticks = procfs_start_ticks(process->pid);
	return process_set_state(process, uprobes->key, followed);
}

static void on_remove(void *context, struct process *process, void *followed)
{
	uprobe_free(((struct followed *)followed)->probe,
		    ((struct event_uprobes *)context)->detacher);
	g_free(followed);
}

/* Overlayfs shows a file under another device number, and can show it under two inode numbers. */
static bool may_be_one_inode(int fd, const struct stat *status, const struct stat *other)
{
	struct statfs system;

	return status->st_dev != other->st_dev || status->st_ino == other->st_ino ||
	       fstatfs(fd, &system) < 0 || system.f_type == OVERLAYFS_SUPER_MAGIC;
}

/* Closes `own->fd`, the process's own copy of the file, unless it is -1. Returns an errno. */
static int attach_process(struct event_uprobes *uprobes, struct followed *followed, pid_t pid,
			  const struct probe_site *own)
{
	const struct event *event = uprobes->config->event;
	const struct probe_site *site = own->fd >= 0 ? own : &uprobes->site;
	struct uprobe *previous = followed->probe;
	struct stat previous_file = followed->file;

	fstat(site->fd, &followed->file);
	/*
	 * Detaching takes 0.1 s or more, so the new probe is attached first, unless an event might
	 * then count twice: both files may be one inode, or the old probe would wait in the
	 * detacher's queue, where it could still be when its file is loaded and probed again.
	 */
	if (may_be_one_inode(site->fd, &followed->file, &previous_file) ||
	    detacher_has_queue(uprobes->detacher))
		uprobe_free(g_steal_pointer(&previous), NULL);
	followed->probe = uprobe_attach(&(struct uprobe_request){
		uprobes->program, pid, site->fd, pid, event->provider,
		event->kind == EVENT_FUNCTION ? NULL : event->name, site->offset });

	int code = followed->probe ? 0 : errno;

	uprobe_free(previous, uprobes->detacher);
	if (own->fd >= 0)
		close(own->fd);
	return code;
}

static bool attach_processes(struct event_uprobes *uprobes, GError **error)
{
	const struct backend_config *config = uprobes->config;

	if (!probe_site_find(&uprobes->site, config->event, &config->target, error))
		return false;
	for (guint index = 0; index < config->target.pids->len; index++) {
		pid_t pid = g_array_index(config->target.pids, pid_t, index);
		struct process *process = process_table_get(uprobes->processes, pid);
		struct probe_site own = { .fd = -1 };

		if (process_state(process, uprobes->key))
			continue;
		/* Each may have a copy of its own, as in a container. */
		if (!config->target.awaits_exec)
			probe_site_find_mapped(&own, config->event, pid);

		int code = attach_process(uprobes, add_process(uprobes, process), pid, &own);

		if (code) {
			g_set_error(error, G_FILE_ERROR, g_file_error_from_errno(code),
				    "cannot attach to %s: %s\nThe kernel needs "
				    "CONFIG_UPROBE_EVENTS, and "
				    "cannot probe every instruction.",
				    config->event->text, g_strerror(code));
			return false;
		}
	}
	return true;
}

struct event_uprobes *event_uprobes_new(const struct backend_context *context,
					const struct bpf_loader *loader, GError **error)
{
	static const struct process_observer observer = { .on_remove = on_remove };
	const struct backend_config *config = context->config;
	enum event_kind kind = config->event->kind;
	struct event_uprobes *uprobes = g_new(struct event_uprobes, 1);

	*uprobes = (struct event_uprobes){
		.config = config,
		.program = bpf_loader_event_program(loader, kind),
		.site = { .fd = -1 },
		.processes = context->processes,
		.key = process_table_add_observer(context->processes, &observer, uprobes),
		.detacher = kind == EVENT_FUNCTION ? detacher_new() : NULL,
	};
	if (!attach_processes(uprobes, error))
		g_clear_pointer(&uprobes, event_uprobes_free);
	return uprobes;
}

void event_uprobes_free(struct event_uprobes *uprobes)
{
	if (!uprobes)
		return;
	process_table_remove_observer(uprobes->processes, uprobes->key);
	detacher_free(uprobes->detacher);
	if (uprobes->site.fd >= 0)
		close(uprobes->site.fd);

	g_free(uprobes);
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

/* Returns NULL for a new process, even one that has reused a pid. */
static struct followed *find_process(struct event_uprobes *uprobes, struct process *process)
{
	const struct image *image = process->image;
	struct followed *followed = process_state(process, uprobes->key);
	uint64_t start_ticks = followed && followed->start_ns != image->start_ns
				       ? procfs_start_ticks(image->pid)
				       : 0;

	if (!start_ticks || start_ticks == followed->start_ticks)
		return followed;
	on_remove(uprobes, process, followed);
	return process_set_state(process, uprobes->key, NULL);
}

/* Returns whether the process's mappings have changed since the last call. */
static bool note_image(struct followed *followed, const struct image *image)
{
	bool has_changed = followed->start_ns != image->start_ns ||
			   followed->regions != image->space.regions->len ||
			   followed->generation != image->generation;

	followed->start_ns = image->start_ns;
	followed->regions = image->space.regions->len;
	followed->generation = image->generation;
	return has_changed;
}

enum capture_loss event_uprobes_follow(struct event_uprobes *uprobes, struct process *process)
{
	const struct image *image = process->image;
	struct followed *known = find_process(uprobes, process);
	struct followed *followed = known ?: add_process(uprobes, process);
	struct probe_site own;

	if (!note_image(followed, image) && known)
		return LOSS_NONE;
	if (known && has_file(image, &followed->file))
		return LOSS_NONE;
	if (!probe_site_find_in_image(&own, uprobes->config->event, image) && known)
		return LOSS_NONE;

	int code = attach_process(uprobes, followed, image->pid, &own);
	bool was_late = followed->was_late;

	followed->was_late = true;
	if (code && code != ESRCH)
		return EVENTS_UNPROBED;
	return was_late ? LOSS_NONE : EVENTS_PROBED_LATE;
}

unsigned int event_uprobes_reattach(struct event_uprobes *uprobes, const struct bpf_loader *loader)
{
	g_autoptr(GPtrArray) processes = process_table_list(uprobes->processes, uprobes->key);
	g_autoptr(GHashTable) execs = bpf_loader_take_thread_execs(loader);
	unsigned int count = 0;

	for (guint index = 0; index < processes->len; index++) {
		const struct followed *followed =
			process_state(processes->pdata[index], uprobes->key);

		if (followed->probe)
			count += uprobe_reattach(followed->probe, execs);
	}
	return count;
}
