#include "mode/alloc/allocators.h"

#include <errno.h>
#include <unistd.h>

#include "backend/bpf/attach/uretprobe_safety.h"
#include "backend/bpf/backend.h"
#include "base/file/handle.h"
#include "base/privilege.h"
#include "base/procfs.h"
#include "mode/alloc/allocator_file.h"
#include "mode/alloc/blind_spots.h"
#include "process/probe_site.h"
#include "recording/losses.h"

struct probed {
	GHashTable *files; /* the inodes of those that have been looked at */
	bool uses_shim, has_allocator_probes, was_late;
	bool is_covered; /* it has had a shim, or probes */
	bool has_exited, expects_shim, shim_has_failed;
	struct blind_spot_search search;
	guint regions; /* that it had at the last look */
	u64 start_ns; /* of the image that these are of */
};

struct allocators {
	const struct heap_options *options;
	struct probe_events *probe_events;
	struct recording *recording;
	GHashTable *processes; /* struct probed by pid */
	GHashTable *plain; /* the ids of files that have nothing to probe */
	struct blind_spots *blind_spots;
};

static void free_probed(void *probed)
{
	g_hash_table_unref(((struct probed *)probed)->files);
	g_free(probed);
}

struct allocators *allocators_new(const struct heap_options *options,
				  struct probe_events *probe_events, struct recording *recording)
{
	struct allocators allocators = { options,
					 probe_events,
					 recording,
					 g_hash_table_new_full(NULL, NULL, NULL, free_probed),
					 g_hash_table_new(NULL, NULL),
					 blind_spots_new(recording, options->shim.target->held) };

	return g_memdup2(&allocators, sizeof(allocators));
}

void allocators_free(struct allocators *allocators)
{
	if (!allocators)
		return;
	g_hash_table_unref(allocators->processes);
	g_hash_table_unref(allocators->plain);
	blind_spots_free(allocators->blind_spots);
	g_free(allocators);
}

static struct probed *probed_of(struct allocators *allocators, pid_t pid)
{
	struct probed *probed = g_hash_table_lookup(allocators->processes, GINT_TO_POINTER(pid));

	if (!probed) {
		probed = g_memdup2(&(struct probed){ g_hash_table_new(NULL, NULL) },
				   sizeof(*probed));
		g_hash_table_insert(allocators->processes, GINT_TO_POINTER(pid), probed);
	}
	return probed;
}

/* A process id may have come round again. */
static struct probed *probed_for(struct allocators *allocators, const struct image *image)
{
	struct probed *probed = probed_of(allocators, image->pid);

	if (probed->has_exited && image->start_ns > probed->start_ns)
		g_hash_table_remove(allocators->processes, GINT_TO_POINTER(image->pid));
	return probed_of(allocators, image->pid);
}

static void note_new(const struct allocators *allocators, const struct binary *binary,
		     const char *limit)
{
	g_autofree char *note = g_strdup_printf(
		"%s has an operator new of its own. What C++ allocates with it is %s.",
		binary_soname(binary) ?: "The allocator", limit);

	if (allocator_file_has_own_new(binary))
		recording_add_note(allocators->recording, note);
}

static bool probe_allocator(struct allocators *allocators, pid_t pid, int fd,
			    const struct binary *binary)
{
	g_autoptr(GArray) sites = allocator_file_sites(binary);
	const char *name = binary_soname(binary);

	probed_of(allocators, pid)->is_covered = true;
	if (!return_probes_are_safe(pid)) {
		errno = EKEYREJECTED;
		return false;
	}
	if (!probe_events_attach_heap(allocators->probe_events, pid, fd, (void *)sites->data,
				      sites->len))
		return false;
	probed_of(allocators, pid)->has_allocator_probes = true;
	if (name && !g_str_has_prefix(name, "libc."))
		recording_add_runtime(allocators->recording, name);
	note_new(allocators, binary, "counted, but never as live");
	return true;
}

void allocators_explain(pid_t pid, GError **error)
{
	g_set_error(error, G_FILE_ERROR, g_file_error_from_errno(errno),
		    "cannot probe the allocator of process %d: %s", pid,
		    errno == EKEYREJECTED
			    ? "on this kernel, its seccomp filter would make it crash\nSample with "
			      "--inject or at launch, or upgrade the kernel."
		    : errno == EMFILE ? "too many open files\nRaise ulimit -n."
				      : "the kernel refuses\nIt needs CONFIG_UPROBE_EVENTS.");
}

/* Returns whether the process had not had that file. */
static bool is_new_file(struct allocators *allocators, pid_t pid, ino_t inode)
{
	return g_hash_table_add(probed_of(allocators, pid)->files, GSIZE_TO_POINTER(inode));
}

/* Takes `fd`, which may be -1. Without a shim, or if the program has its own malloc, that is
 * probed. */
static bool foresee_file(struct allocators *allocators, int fd, GError **error)
{
	pid_t pid = g_array_index(allocators->options->shim.target->pids, pid_t, 0);
	struct binary *binary = fd >= 0 ? binary_open(fd) : NULL;
	struct stat status;
	bool is_wanted = binary && allocator_file_is_one(binary) &&
			 (!allocators->options->shim.shim_path || binary_is_program(binary) ||
			  probed_of(allocators, pid)->has_allocator_probes);
	bool worked = !is_wanted || fstat(fd, &status) < 0 ||
		      !is_new_file(allocators, pid, status.st_ino) ||
		      probe_allocator(allocators, pid, fd, binary);

	if (!worked)
		allocators_explain(pid, error);
	binary_free(binary);
	if (fd >= 0)
		close(fd);
	return worked;
}

/* `file` may be NULL for the first of the program's that has it. */
static int find_malloc(const struct allocators *allocators, const char *file)
{
	struct event event = { "", EVENT_FUNCTION, .file = file, .name = "malloc" };
	struct capture_options search = *allocators->options->shim.target;
	struct probe_site site;

	search.event = &event;
	return probe_site_find(&site, &search, NULL) ? site.fd : -1;
}

static char *find_loader(const char *program)
{
	int fd = program ? handle_open_regular(program) : -1;
	struct binary *binary = fd >= 0 ? binary_open(fd) : NULL;
	char *loader = binary ? binary_loader(binary) : NULL;

	binary_free(binary);
	if (fd >= 0)
		close(fd);
	return loader;
}

bool allocators_foresee(struct allocators *allocators, GError **error)
{
	g_auto(GStrv) preloads = g_strsplit_set(g_getenv("LD_PRELOAD") ?: "", ": ", -1);
	g_autofree char *loader = find_loader(allocators->options->shim.target->program);

	if (!foresee_file(allocators, find_malloc(allocators, NULL), error))
		return false;
	for (char **path = preloads; *path; path++)
		if (**path && !foresee_file(allocators, find_malloc(allocators, *path), error))
			return false;
	/* musl's loader is its C library. */
	return foresee_file(
		allocators,
		find_malloc(allocators, loader && strstr(loader, "musl") ? loader : "libc.so.6"),
		error);
}

static bool probe_file(struct allocators *allocators, pid_t pid, const struct code_file *file,
		       const char *function, enum heap_role role)
{
	struct heap_site site = { .role = role };

	if (function && !allocator_file_find(file->binary, function, &site.offset))
		return true;

	int fd = mapping_open(pid, &file->mapping);
	bool worked = fd >= 0 && (function ? probe_events_attach_heap(allocators->probe_events, pid,
								      fd, &site, 1)
					   : probe_allocator(allocators, pid, fd, file->binary));
	int code = errno;

	if (fd >= 0)
		close(fd);
	errno = code;
	return worked || !procfs_thread_is_alive(procfs_live_thread(pid));
}

static bool is_plain(struct allocators *allocators, const struct code_file *file)
{
	void *known;

	if (!g_hash_table_lookup_extended(allocators->plain, GUINT_TO_POINTER(file->id), NULL,
					  &known)) {
		known = GINT_TO_POINTER(!file->runtime && !allocator_file_is_one(file->binary) &&
					!allocator_file_is_shim(file->binary));
		g_hash_table_insert(allocators->plain, GUINT_TO_POINTER(file->id), known);
	}
	return known;
}

static const struct code_file *file_at(struct allocators *allocators, const struct image *image,
				       guint index)
{
	const struct code_file *file =
		g_array_index(image->space.regions, struct region, index).file;

	return file && file->binary && !is_plain(allocators, file) ? file : NULL;
}

static bool probe_shutdown(struct allocators *allocators, pid_t pid, const struct code_file *file)
{
	const char *function = file->runtime ? file->runtime->type->shutdown_function : NULL;

	return !function || probe_file(allocators, pid, file, function, HEAP_SHUTDOWN);
}

/* A preloaded shim is mapped before any library, and after the program. */
static bool counts_on_shim(struct allocators *allocators, const struct image *image)
{
	const struct shim_options *shim = &allocators->options->shim;
	bool has_shim = shim->shim_path && !shim->target->held &&
			probed_of(allocators, image->pid)->uses_shim;

	for (guint index = 0; shim->shim_path && index < image->space.regions->len; index++) {
		const struct code_file *file = file_at(allocators, image, index);

		if (file && file->is_program && allocator_file_is_one(file->binary))
			return false;
		has_shim |= file && allocator_file_is_shim(file->binary);
	}
	/* From another network namespace, a preloaded shim cannot reach us. */
	return has_shim && (!shim->target->held || procfs_shares_network(image->pid));
}

static bool has_allocator(struct allocators *allocators, const struct image *image)
{
	for (guint index = 0; index < image->space.regions->len; index++)
		if (file_at(allocators, image, index) &&
		    allocator_file_is_one(file_at(allocators, image, index)->binary))
			return true;
	return false;
}

/*
 * Whether silence means that the shim could not reach us. A forked child reports that through its
 * parent's segment, and one made by vfork has nothing to report before an exec. A program whose C
 * library is not mapped may yet fail in the loader.
 */
static bool must_say_hello(struct allocators *allocators, const struct image *image)
{
	for (guint index = 0; index < image->space.regions->len; index++) {
		const struct code_file *file = file_at(allocators, image, index);

		if (file && allocator_file_is_shim(file->binary) &&
		    g_array_index(image->space.regions, struct region, index).from_ns <
			    image->start_ns)
			return false;
	}
	return has_allocator(allocators, image);
}

/* Forgets what held only for the program before an exec. */
static void move_on_to(struct probed *probed, const struct image *image)
{
	if (probed->start_ns == image->start_ns)
		return;
	probed->uses_shim = probed->expects_shim = probed->shim_has_failed = false;
	probed->regions = 0;
	probed->start_ns = image->start_ns;
}

bool allocators_follow(struct allocators *allocators, const struct image *image, bool is_late)
{
	struct probed *probed = probed_for(allocators, image);
	bool was_late = false;

	if (probed->has_exited)
		return true;
	move_on_to(probed, image);
	if (probed->uses_shim)
		blind_spots_search(allocators->blind_spots, &probed->search, image);
	if (probed->regions == image->space.regions->len)
		return true;
	probed->expects_shim = false;
	probed->regions = image->space.regions->len;
	if (!probed->has_allocator_probes && counts_on_shim(allocators, image)) {
		probed->is_covered = true;
		probed->expects_shim = must_say_hello(allocators, image);
		return true;
	}
	if (!probed->has_allocator_probes && !has_allocator(allocators, image))
		return true;
	for (guint index = 0; index < image->space.regions->len; index++) {
		const struct code_file *file = file_at(allocators, image, index);

		if (!file || !is_new_file(allocators, image->pid, file->status.st_ino))
			continue;
		was_late |= is_late && allocator_file_is_one(file->binary);
		if (!probe_shutdown(allocators, image->pid, file) ||
		    (allocator_file_is_one(file->binary) &&
		     !probe_file(allocators, image->pid, file, NULL, 0)))
			return false;
	}
	if (image->runtime)
		recording_add_note(
			allocators->recording,
			image->runtime->type->id == RUNTIME_PYTHON
				? "Probes see Python's small objects only as the arenas that they "
				  "lie in. The shim, at launch or with --inject, samples each."
				: "Probes see Ruby's object slots only as the pages that they lie "
				  "in. The shim, with --objects, samples each.");
	losses_add(allocators->recording, EVENTS_PROBED_LATE, was_late && !probed->was_late);
	probed->was_late |= was_late;
	return true;
}

bool allocators_take_on(struct allocators *allocators, const struct image *image)
{
	struct probed *probed = probed_for(allocators, image);

	if (probed->has_allocator_probes || !counts_on_shim(allocators, image))
		return false;
	for (guint index = 0; index < image->space.regions->len; index++) {
		const struct code_file *file = file_at(allocators, image, index);

		if (file && allocator_file_is_one(file->binary))
			note_new(allocators, file->binary, "not seen, except with --exact");
		if (!file || allocator_file_is_one(file->binary) ||
		    !is_new_file(allocators, image->pid, file->status.st_ino))
			continue;
		if (!probe_shutdown(allocators, image->pid, file) ||
		    !probe_file(allocators, image->pid, file, SHIM_HEAP_EVENT, HEAP_SHIM))
			losses_add(allocators->recording, EVENTS_UNPROBED, 1);
	}
	move_on_to(probed, image);
	return probed->uses_shim = probed->is_covered = true;
}

void allocators_note_failure(struct allocators *allocators, const struct image *image)
{
	struct probed *probed = probed_for(allocators, image);

	move_on_to(probed, image);
	probed->shim_has_failed = true;
}

bool allocators_uses_shim(const struct allocators *allocators, pid_t pid)
{
	if (!allocators)
		return true;

	const struct probed *probed =
		g_hash_table_lookup(allocators->processes, GINT_TO_POINTER(pid));

	return probed && probed->uses_shim;
}

static void close_process(void *pid, void *pointer, void *allocators)
{
	struct probed *probed = pointer;

	losses_add(((struct allocators *)allocators)->recording, EVENTS_NO_ALLOCATOR,
		   !probed->has_exited && !probed->is_covered && probed->regions);
	losses_add(((struct allocators *)allocators)->recording, EVENTS_SHIM_UNHEARD,
		   !probed->has_exited && probed->expects_shim && !probed->uses_shim &&
			   !probed->shim_has_failed);
	/* A set-id program that ended before its mappings could be read, unless it was let go. */
	losses_add(((struct allocators *)allocators)->recording, EVENTS_PROBED_LATE,
		   !probed->has_exited && probed->start_ns && !probed->regions &&
			   !probed->uses_shim && !privilege_is_confined() &&
			   procfs_is_ending(GPOINTER_TO_INT(pid)));
	probed->has_exited = true;
}

void allocators_forget(struct allocators *allocators, pid_t pid)
{
	close_process(GINT_TO_POINTER(pid), probed_of(allocators, pid), allocators);
	probe_events_detach_exited(allocators->probe_events, pid);
}

void allocators_sweep(struct allocators *allocators, struct driver *capture)
{
	g_autoptr(GList) pids = g_hash_table_get_keys(allocators->processes);

	for (const GList *pid = pids; pid; pid = pid->next) {
		if (capture_image(capture, GPOINTER_TO_INT(pid->data)))
			continue;
		allocators_forget(allocators, GPOINTER_TO_INT(pid->data));
		g_hash_table_remove(allocators->processes, pid->data);
	}
}

void allocators_finish(struct allocators *allocators)
{
	g_hash_table_foreach(allocators->processes, close_process, allocators);
}
