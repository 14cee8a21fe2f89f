#include "mode/alloc/shims.h"

#include <errno.h>

#include "backend/bpf/backend.h"
#include "base/clock.h"
#include "base/procfs.h"
#include "inject/shared_memory_registry.h"
#include "inject/shim_loader.h"
#include "mode/alloc/allocator_file.h"
#include "mode/alloc/handshakes.h"
#include "recording/trace_losses.h"

struct shim {
	struct shared_memory *shm;
	u64 newest_ns; /* of the files that it had when its imports were last redirected */
};

struct shims {
	const struct heap_options *options;
	struct driver *capture;
	struct allocators *allocators;
	struct recording *recording;
	struct shim_server *shim_server;
	struct handshakes *handshakes;
	struct shm_registry *registry;
	GHashTable *all; /* by pid */
	unsigned int halvings;
};

struct shims *shims_new(const struct heap_options *options, struct driver *capture,
			struct allocators *allocators, struct recording *recording, GError **error)
{
	struct shims shims = { options, capture, allocators, recording,
			       shim_server_new(&options->shim.settings, error) };

	if (!shims.shim_server)
		return NULL;
	shims.handshakes = handshakes_new(shims.shim_server);
	shims.registry = shm_registry_new();
	shims.all = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	return g_memdup2(&shims, sizeof(shims));
}

static void take_losses(void *pid, void *shim, void *shims)
{
	u64 *losses = ((struct shim *)shim)->shm->losses;

	for (enum shm_loss loss = 0; loss < SHM_LOSSES; loss++)
		trace_losses_add(((struct shims *)shims)->recording, loss,
				 __atomic_exchange_n(&losses[loss], 0, __ATOMIC_RELAXED) %
					 RECORDING_COUNT_MAX);
}

void shims_take_losses(struct shims *shims)
{
	g_hash_table_foreach(shims->all, take_losses, shims);
}

static void thin(void *pid, void *shim, void *shims)
{
	((struct shim *)shim)->shm->halvings = ((struct shims *)shims)->halvings;
}

void shims_thin(struct shims *shims, unsigned int halvings)
{
	shims->halvings = halvings;
	g_hash_table_foreach(shims->all, thin, shims);
}

void shims_forget(struct shims *shims, pid_t pid)
{
	const struct shim *shim = g_hash_table_lookup(shims->all, GINT_TO_POINTER(pid));

	if (!shim)
		return;
	take_losses(NULL, (void *)shim, shims);
	shm_registry_drop(shims->registry, shim->shm);
	g_hash_table_remove(shims->all, GINT_TO_POINTER(pid));
}

void shims_sweep(struct shims *shims)
{
	g_autoptr(GList) pids = g_hash_table_get_keys(shims->all);

	for (const GList *pid = pids; pid; pid = pid->next)
		if (!procfs_exists(GPOINTER_TO_INT(pid->data)))
			shims_forget(shims, GPOINTER_TO_INT(pid->data));
}

void shims_free(struct shims *shims)
{
	if (!shims)
		return;

	g_autoptr(GList) pids = g_hash_table_get_keys(shims->all);

	handshakes_free(shims->handshakes);
	shim_server_free(shims->shim_server);
	for (const GList *pid = pids; pid; pid = pid->next)
		shims_forget(shims, GPOINTER_TO_INT(pid->data));
	shm_registry_free(shims->registry);
	g_hash_table_unref(shims->all);
	g_free(shims);
}

int shims_fd(const struct shims *shims)
{
	return handshakes_fd(shims->handshakes);
}

/* Counts those that are newer than the shim knows of, which may lie where others did. */
static guint count_new_files(struct shim *shim, const struct image *image)
{
	u64 known_ns = shim->newest_ns;
	guint count = 0;

	for (guint index = 0; image && index < image->space.regions->len; index++) {
		const struct region *region =
			&g_array_index(image->space.regions, struct region, index);

		if (region->file && region->from_ns > known_ns) {
			shim->newest_ns = MAX(shim->newest_ns, region->from_ns);
			count++;
		}
	}
	return count;
}

/* NULL if the process has gone, or has executed another program since. */
static const struct image *image_of(const struct shims *shims,
				    const struct shim_connection *connection)
{
	const struct image *image = capture_image(shims->capture, connection->sender.pid);
	const struct region *region =
		image ? address_space_find(&image->space, connection->code, clock_now_ns()) : NULL;
	const struct code_file *file = region ? region->file : NULL;

	return file && file->binary && allocator_file_is_shim(file->binary) ? image : NULL;
}

/* The process waits until its segment has a keeper, so the probe goes in first. Returns an errno.
 */
static int admit(struct shims *shims, const struct shim_connection *connection)
{
	pid_t pid = connection->sender.pid;
	const struct image *image = shims->allocators ? image_of(shims, connection) : NULL;
	bool is_wanted = !shims->allocators || (image && !connection->failure &&
						allocators_take_on(shims->allocators, image));

	if (image && connection->failure)
		allocators_note_failure(shims->allocators, image);
	if (connection->failure != EBUSY)
		shims_forget(shims, pid);

	struct shim shim = { shm_registry_take(shims->registry, connection->memory,
					       !shims->allocators) };

	count_new_files(&shim, image);
	if (!shim.shm) {
		trace_losses_add(shims->recording,
				 connection->failure ? SHORT_NO_SHM : SHORT_TOO_MANY, 1);
		return connection->failure ?: ENOMEM;
	}
	thin(NULL, &shim, shims);
	if (is_wanted) {
		g_hash_table_insert(shims->all, GINT_TO_POINTER(pid),
				    g_memdup2(&shim, sizeof(shim)));
		return 0;
	}
	/* It has gone or runs another program; or else probes see all that it allocates. */
	if (!image)
		take_losses(NULL, &shim, shims);
	shm_registry_drop(shims->registry, shim.shm);
	return 0;
}

/* Returns what came of the greeting of `awaited`, or -1 if there was none. */
static int greet(struct shims *shims, pid_t awaited)
{
	struct shim_connection connection;
	int result = -1;

	while (handshakes_take(shims->handshakes, &connection)) {
		int code = admit(shims, &connection);

		result = connection.sender.pid == awaited ? code : result;
	}
	return result;
}

void shims_greet(struct shims *shims)
{
	greet(shims, 0);
}

bool shims_inject(struct shims *shims, pid_t pid, GError **error)
{
	const struct shim_options *options = &shims->options->shim;
	g_autoptr(ModuleList) modules = modules_read(pid);

	if (!modules)
		g_set_error(error, G_FILE_ERROR, g_file_error_from_errno(errno),
			    "cannot read the mappings of process %d: %s", pid, g_strerror(errno));
	if (!modules || !inject_attach(modules, options, shims->shim_server, error))
		return false;

	int code = greet(shims, pid);
	const struct shim *shim = g_hash_table_lookup(shims->all, GINT_TO_POINTER(pid));

	if (code)
		inject_explain_refusal(pid, MAX(code, 0), error);
	else if (shim && options->hooked & TRACE_OBJECTS && modules->runtime &&
		 modules->runtime->type->id == RUNTIME_RUBY)
		inject_nudge(pid, shim->shm);
	return !code;
}

void shims_refresh(struct shims *shims)
{
	GHashTableIter iterator;
	struct shim *shim;
	void *pid;

	for (g_hash_table_iter_init(&iterator, shims->all);
	     !shims->options->shim.target->held &&
	     g_hash_table_iter_next(&iterator, &pid, (void **)&shim);) {
		guint files =
			count_new_files(shim, capture_image(shims->capture, GPOINTER_TO_INT(pid)));
		g_autoptr(ModuleList) modules = files ? modules_read(GPOINTER_TO_INT(pid)) : NULL;

		if (modules && inject_find_shim(modules)) {
			inject_attach_again(modules->pid, &shims->options->shim,
					    shims->shim_server);
			trace_losses_add(shims->recording, SHORT_FILES_LATE, files);
		}
	}
}
