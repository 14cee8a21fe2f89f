#include "mode/alloc/allocators.h"

#include <errno.h>
#include <unistd.h>

#include "base/file/handle.h"
#include "base/privilege.h"
#include "base/procfs.h"
#include "mode/alloc/allocator_file.h"
#include "mode/alloc/blind_spots.h"
#include "process/probe_site.h"
#include "recording/losses.h"

struct probed {
	pid_t pid;
	GHashTable *files; /* the inodes of the files that have been examined */
	bool uses_shim, has_allocator_probes, was_late;
	bool is_covered; /* it has had a shim, or probes */
	bool has_exited, expects_shim, shim_has_failed;
	struct blind_spot_search search;
	guint regions; /* how many it had when it was last examined */
	u64 start_ns; /* of the image that this state describes */
};

struct allocators {
	const struct alloc_options *options;
	struct backend_probes probes;
	struct recording *recording;
	struct process_table *processes;
	unsigned int key; /* of struct probed */
	GHashTable *nothing_to_probe; /* the ids of files that have nothing to probe */
	struct blind_spots *blind_spots;
};

static void free_probed(void *probed)
{
	g_hash_table_unref(((struct probed *)probed)->files);
	g_free(probed);
}

static void count_missed(const struct allocators *allocators, struct probed *probed)
{
	if (probed->has_exited)
		return;
	probed->has_exited = true;
	losses_add(allocators->recording, EVENTS_NO_ALLOCATOR,
		   !probed->is_covered && probed->regions);
	losses_add(allocators->recording, EVENTS_SHIM_UNREACHED,
		   probed->expects_shim && !probed->uses_shim && !probed->shim_has_failed);
	/* A set-id program that exited before its maps were read, unless BPF dropped it. */
	losses_add(allocators->recording, EVENTS_PROBED_LATE,
		   probed->start_ns && !probed->regions && !probed->uses_shim &&
			   !privilege_is_confined() && procfs_is_ending(probed->pid));
}

static void on_remove(void *allocators, struct process *process, void *probed)
{
	allocators_release(allocators, process);
	free_probed(probed);
}

struct allocators *allocators_new(const struct alloc_options *options, struct pipeline *pipeline)
{
	static const struct process_observer observer = { .on_remove = on_remove };
	struct allocators *allocators = g_new(struct allocators, 1);

	*allocators = (struct allocators){
		.options = options,
		.probes = pipeline->backend.probes,
		.recording = pipeline->recording,
		.processes = pipeline->processes,
		.key = process_table_add_observer(pipeline->processes, &observer, allocators),
		.nothing_to_probe = g_hash_table_new(NULL, NULL),
		.blind_spots =
			blind_spots_new(pipeline->recording, options->shim.target->awaits_exec),
	};
	return allocators;
}

void allocators_free(struct allocators *allocators)
{
	if (!allocators)
		return;
	process_table_remove_observer(allocators->processes, allocators->key);
	g_hash_table_unref(allocators->nothing_to_probe);
	blind_spots_free(allocators->blind_spots);
	g_free(allocators);
}

static struct probed *probed_of(struct allocators *allocators, pid_t pid)
{
	struct process *process = process_table_get(allocators->processes, pid);
	struct probed *probed = process_state(process, allocators->key);

	if (!probed) {
		probed = g_memdup2(&(struct probed){ pid, g_hash_table_new(NULL, NULL) },
				   sizeof(*probed));
		process_set_state(process, allocators->key, probed);
	}
	return probed;
}

/* Resets the state if a new process has reused the pid. */
static struct probed *probed_for(struct allocators *allocators, struct process *process)
{
	struct probed *probed = probed_of(allocators, process->pid);

	if (probed->has_exited && process->image->start_ns > probed->start_ns) {
		free_probed(probed);
		process_set_state(process, allocators->key, NULL);
	}
	return probed_of(allocators, process->pid);
}

static bool attach(const struct allocators *allocators, pid_t pid, int fd,
		   const struct heap_site *sites, size_t count)
{
	return allocators->probes.ops->attach_heap(allocators->probes.state, pid, fd, sites, count);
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
	if (!attach(allocators, pid, fd, (void *)sites->data, sites->len))
		return false;
	probed_of(allocators, pid)->has_allocator_probes = true;
	if (name && !g_str_has_prefix(name, "libc."))
		recording_add_runtime(allocators->recording, name);
	note_new(allocators, binary, "counted, but never as live");
	return true;
}

void allocators_set_error(pid_t pid, GError **error)
{
	g_set_error(error, G_FILE_ERROR, g_file_error_from_errno(errno),
		    "cannot probe the allocator of process %d: %s", pid,
		    errno == EKEYREJECTED
			    ? "on this kernel, its seccomp filter would make it crash\nSample with "
			      "--inject or at launch, or upgrade the kernel."
		    : errno == EMFILE ? "too many open files"
				      : "the kernel refuses\nIt needs CONFIG_UPROBE_EVENTS.");
}

/* Marks a file as examined for the process. Returns false if it already was. */
static bool is_new_file(struct allocators *allocators, pid_t pid, ino_t inode)
{
	return g_hash_table_add(probed_of(allocators, pid)->files, GSIZE_TO_POINTER(inode));
}

/*
 * Probes the malloc of `file`; if that is NULL, of the program or one of its libraries. With a
 * shim, it probes only if the program has its own malloc.
 */
static bool probe_command_file(struct allocators *allocators, const char *file, GError **error)
{
	const struct shim_options *shim = &allocators->options->shim;
	struct event event = { "", EVENT_FUNCTION, .file = file, .name = "malloc" };
	struct probe_site site;

	if (!probe_site_find(&site, &event, shim->target, NULL))
		return true;

	pid_t pid = target_first_pid(shim->target);
	struct binary *binary = binary_open(site.fd);
	struct stat status;
	bool is_wanted = binary && allocator_file_is_one(binary) &&
			 (!shim->shim_path || binary_is_program(binary) ||
			  probed_of(allocators, pid)->has_allocator_probes);
	bool worked = !is_wanted || fstat(site.fd, &status) < 0 ||
		      !is_new_file(allocators, pid, status.st_ino) ||
		      probe_allocator(allocators, pid, site.fd, binary);

	if (!worked)
		allocators_set_error(pid, error);
	binary_free(binary);
	close(site.fd);
	return worked;
}

static char *find_loader(const char *program)
{
	AUTO_CLOSE int fd = program ? handle_open_regular(program) : -1;
	struct binary *binary = fd >= 0 ? binary_open(fd) : NULL;
	char *loader = binary ? binary_loader(binary) : NULL;

	binary_free(binary);
	return loader;
}

bool allocators_probe_command(struct allocators *allocators, GError **error)
{
	g_auto(GStrv) preloads = g_strsplit_set(g_getenv("LD_PRELOAD") ?: "", ": ", -1);
	g_autofree char *loader = find_loader(allocators->options->shim.target->program);

	if (!probe_command_file(allocators, NULL, error))
		return false;
	for (char **path = preloads; *path; path++)
		if (**path && !probe_command_file(allocators, *path, error))
			return false;
	/* musl's loader is its C library. */
	return probe_command_file(allocators,
				  loader && strstr(loader, "musl") ? loader : "libc.so.6", error);
}

static bool probe_file(struct allocators *allocators, pid_t pid, const struct code_file *file,
		       const char *function, enum heap_role role)
{
	struct heap_site site = { .role = role };

	if (function && !allocator_file_find(file->binary, function, &site.offset))
		return true;

	int fd = mapping_open(pid, &file->mapping);
	bool worked = fd >= 0 && (function ? attach(allocators, pid, fd, &site, 1)
					   : probe_allocator(allocators, pid, fd, file->binary));

	int code = errno;

	handle_close(&fd);
	/* Without a free descriptor, /proc cannot show whether the process has exited. */
	if (!worked && code != EMFILE && code != ENFILE)
		worked = !procfs_thread_is_alive(procfs_live_thread(pid));
	errno = code;
	return worked;
}

static bool has_nothing_to_probe(struct allocators *allocators, const struct code_file *file)
{
	void *known;

	if (!g_hash_table_lookup_extended(allocators->nothing_to_probe, GUINT_TO_POINTER(file->id),
					  NULL, &known)) {
		known = GINT_TO_POINTER(!file->runtime && !allocator_file_is_one(file->binary) &&
					!allocator_file_is_shim(file->binary));
		g_hash_table_insert(allocators->nothing_to_probe, GUINT_TO_POINTER(file->id),
				    known);
	}
	return known;
}

static const struct code_file *file_at(struct allocators *allocators, const struct image *image,
				       guint index)
{
	const struct code_file *file =
		g_array_index(image->space.regions, struct region, index).file;

	return file && file->binary && !has_nothing_to_probe(allocators, file) ? file : NULL;
}

static bool probe_shutdown(struct allocators *allocators, pid_t pid, const struct code_file *file)
{
	const char *function = file->runtime ? file->runtime->type->shutdown_function : NULL;

	return !function || probe_file(allocators, pid, file, function, HEAP_SHUTDOWN);
}

/* A preloaded shim is mapped before any library, and after the program. */
static bool relies_on_shim(struct allocators *allocators, const struct image *image)
{
	const struct shim_options *shim = &allocators->options->shim;
	bool has_shim = shim->shim_path && !shim->target->awaits_exec &&
			probed_of(allocators, image->pid)->uses_shim;

	for (guint index = 0; shim->shim_path && index < image->space.regions->len; index++) {
		const struct code_file *file = file_at(allocators, image, index);

		if (file && file->is_program && allocator_file_is_one(file->binary))
			return false;
		has_shim |= file && allocator_file_is_shim(file->binary);
	}
	/* From another network namespace, a preloaded shim cannot reach the shim server. */
	return has_shim && (!shim->target->awaits_exec || procfs_shares_network(image->pid));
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
 * Whether a missing hello means that the shim could not connect. A forked child reports that
 * through its parent's shared memory, and a child of vfork has nothing to report before its exec. A
 * program whose C library is not mapped may yet fail in the dynamic loader.
 */
static bool expects_hello(struct allocators *allocators, const struct image *image)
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

/* After an exec, resets the state that described the previous program. */
static void note_image(struct probed *probed, const struct image *image)
{
	if (probed->start_ns == image->start_ns)
		return;
	probed->uses_shim = probed->expects_shim = probed->shim_has_failed = false;
	probed->regions = 0;
	probed->start_ns = image->start_ns;
}

bool allocators_follow(struct allocators *allocators, struct process *process, bool is_late)
{
	const struct image *image = process->image;
	struct probed *probed = probed_for(allocators, process);
	bool was_late = false;

	if (probed->has_exited)
		return true;
	note_image(probed, image);
	if (probed->uses_shim)
		blind_spots_search(allocators->blind_spots, &probed->search, image);
	if (probed->regions == image->space.regions->len)
		return true;
	probed->expects_shim = false;
	probed->regions = image->space.regions->len;
	if (!probed->has_allocator_probes && relies_on_shim(allocators, image)) {
		probed->is_covered = true;
		probed->expects_shim = expects_hello(allocators, image);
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

	const struct runtime *runtime = image->runtimes[0].runtime;

	if (runtime && runtime->type->uprobe_note)
		recording_add_note(allocators->recording, runtime->type->uprobe_note);
	losses_add(allocators->recording, EVENTS_PROBED_LATE, was_late && !probed->was_late);
	probed->was_late |= was_late;
	return true;
}

bool allocators_probe_shim(struct allocators *allocators, struct process *process)
{
	const struct image *image = process->image;
	struct probed *probed = probed_for(allocators, process);

	if (probed->has_allocator_probes || !relies_on_shim(allocators, image))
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
	note_image(probed, image);
	return probed->uses_shim = probed->is_covered = true;
}

void allocators_note_failure(struct allocators *allocators, struct process *process)
{
	struct probed *probed = probed_for(allocators, process);

	note_image(probed, process->image);
	probed->shim_has_failed = true;
}

bool allocators_uses_shim(const struct allocators *allocators, const struct process *process)
{
	if (!allocators)
		return true;

	const struct probed *probed = process_state(process, allocators->key);

	return probed && probed->uses_shim;
}

void allocators_release(struct allocators *allocators, struct process *process)
{
	count_missed(allocators, probed_of(allocators, process->pid));
	allocators->probes.ops->detach(allocators->probes.state, process->pid);
}

void allocators_finish(struct allocators *allocators)
{
	g_autoptr(GPtrArray) processes = process_table_list(allocators->processes, allocators->key);

	for (guint index = 0; index < processes->len; index++)
		count_missed(allocators, process_state(processes->pdata[index], allocators->key));
}
