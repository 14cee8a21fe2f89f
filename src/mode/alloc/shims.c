#include "mode/alloc/shims.h"

#include <errno.h>

#include "base/clock.h"
#include "inject/shared_memory_registry.h"
#include "inject/shim_loader.h"
#include "mode/alloc/allocator_file.h"
#include "mode/alloc/handshakes.h"
#include "recording/trace_losses.h"

struct shim {
	struct shared_memory *shm;
	u64 newest_ns; /* when the newest file whose imports are redirected was mapped */
};

struct shims {
	const struct alloc_options *options;
	struct pipeline *pipeline;
	unsigned int key; /* of struct shim */
	struct allocators *allocators;
	struct recording *recording;
	struct shim_server *shim_server;
	struct handshakes *handshakes;
	struct shm_registry *registry;
	unsigned int halvings;
};

static void take_losses(const struct shims *shims, const struct shim *shim)
{
	for (enum shm_loss loss = 0; loss < SHM_LOSSES; loss++)
		trace_losses_add(
			shims->recording, loss,
			__atomic_exchange_n(&shim->shm->losses[loss], 0, __ATOMIC_RELAXED) %
				RECORDING_COUNT_MAX);
}

void shims_take_losses(struct shims *shims)
{
	g_autoptr(GPtrArray) processes = process_table_list(shims->pipeline->processes, shims->key);

	for (guint index = 0; index < processes->len; index++)
		take_losses(shims, process_state(processes->pdata[index], shims->key));
}

void shims_set_halvings(struct shims *shims, unsigned int halvings)
{
	g_autoptr(GPtrArray) processes = process_table_list(shims->pipeline->processes, shims->key);

	shims->halvings = halvings;
	for (guint index = 0; index < processes->len; index++)
		((struct shim *)process_state(processes->pdata[index], shims->key))->shm->halvings =
			halvings;
}

void shims_release(struct shims *shims, struct process *process)
{
	g_autofree struct shim *shim = process_state(process, shims->key);

	if (!shim)
		return;
	take_losses(shims, shim);
	shm_registry_drop(shims->registry, shim->shm);
	process_set_state(process, shims->key, NULL);
}

static void on_remove(void *shims, struct process *process, void *shim)
{
	shims_release(shims, process);
}

struct shims *shims_new(const struct alloc_options *options, struct pipeline *pipeline,
			struct allocators *allocators, GError **error)
{
	static const struct process_observer observer = { .on_remove = on_remove };
	struct shim_server *server = shim_server_new(&options->shim.settings, error);

	if (!server)
		return NULL;

	struct shims *shims = g_new(struct shims, 1);

	*shims = (struct shims){ .options = options,
				 .pipeline = pipeline,
				 .key = process_table_add_observer(pipeline->processes, &observer,
								   shims),
				 .allocators = allocators,
				 .recording = pipeline->recording,
				 .shim_server = server,
				 .handshakes = handshakes_new(server),
				 .registry = shm_registry_new() };
	return shims;
}

void shims_free(struct shims *shims)
{
	if (!shims)
		return;
	handshakes_free(shims->handshakes);
	shim_server_free(shims->shim_server);
	process_table_remove_observer(shims->pipeline->processes, shims->key);
	shm_registry_free(shims->registry);
	g_free(shims);
}

int shims_fd(const struct shims *shims)
{
	return handshakes_fd(shims->handshakes);
}

/* Counts the files mapped since the last call. It goes by time, since addresses are reused. */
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
static const struct image *image_of(const struct process *process,
				    const struct shim_connection *connection)
{
	const struct image *image = process ? process->image : NULL;
	const struct region *region =
		image ? address_space_find(&image->space, connection->code, clock_now_ns()) : NULL;
	const struct code_file *file = region ? region->file : NULL;

	return file && file->binary && allocator_file_is_shim(file->binary) ? image : NULL;
}

/* The process waits until its shared memory has an owner, so probe it first. Returns an errno. */
static int accept_one(struct shims *shims, const struct shim_connection *connection)
{
	pid_t pid = connection->sender.pid;
	struct process *process = pipeline_find_process(shims->pipeline, pid);
	const struct image *image = shims->allocators ? image_of(process, connection) : NULL;
	bool is_wanted = !shims->allocators || (image && !connection->failure &&
						allocators_probe_shim(shims->allocators, process));

	if (image && connection->failure)
		allocators_note_failure(shims->allocators, process);
	if (connection->failure != EBUSY)
		shims_release(shims, process);

	struct shim shim = { shm_registry_take(shims->registry, connection->memory,
					       !shims->allocators) };

	count_new_files(&shim, image);
	if (!shim.shm) {
		trace_losses_add(shims->recording,
				 connection->failure ? TRACE_LOSS_NO_SHM : TRACE_LOSS_TOO_MANY, 1);
		return connection->failure ?: ENOMEM;
	}
	shim.shm->halvings = shims->halvings;
	if (is_wanted) {
		process = process_table_get(shims->pipeline->processes, pid);
		shims_release(shims, process);
		process_set_state(process, shims->key, g_memdup2(&shim, sizeof(shim)));
		return 0;
	}
	/* The process has exited or called exec, or else uprobes see all that it allocates. */
	if (!image)
		take_losses(shims, &shim);
	shm_registry_drop(shims->registry, shim.shm);
	return 0;
}

/* Returns the errno for the connection of `awaited`, or -1 if that has not connected. */
static int accept_all(struct shims *shims, pid_t awaited)
{
	struct shim_connection connection;
	int result = -1;

	while (handshakes_take(shims->handshakes, &connection)) {
		int code = accept_one(shims, &connection);

		result = connection.sender.pid == awaited ? code : result;
	}
	return result;
}

void shims_accept(struct shims *shims)
{
	accept_all(shims, 0);
}

bool shims_inject(struct shims *shims, pid_t pid, GError **error)
{
	const struct shim_options *options = &shims->options->shim;
	g_autoptr(ModuleList) modules = modules_read(pid);

	if (!modules)
		mapping_set_error(pid, errno, error);
	if (!modules || !inject_attach(modules, options, shims->shim_server, error))
		return false;

	int code = accept_all(shims, pid);
	const struct shim *shim =
		process_state(process_table_find(shims->pipeline->processes, pid), shims->key);

	if (code)
		inject_explain_refusal(pid, MAX(code, 0), error);
	else if (shim && options->hooked & TRACE_OBJECTS && modules->runtime &&
		 modules->runtime->type->needs_hook_request)
		inject_request_hooks(pid, shim->shm);
	return !code;
}

void shims_hook_new_files(struct shims *shims)
{
	/* A preloaded shim defines malloc itself, so it has no imports to redirect. */
	if (shims->options->shim.target->awaits_exec)
		return;
	BACKEND_CALL(shims->pipeline->backend, update);

	g_autoptr(GPtrArray) processes = process_table_list(shims->pipeline->processes, shims->key);

	for (guint index = 0; index < processes->len; index++) {
		const struct process *process = processes->pdata[index];
		guint files = count_new_files(process_state(process, shims->key), process->image);
		g_autoptr(ModuleList) modules = files ? modules_read(process->pid) : NULL;

		if (modules && inject_find_shim(modules)) {
			inject_attach_again(process->pid, &shims->options->shim,
					    shims->shim_server);
			trace_losses_add(shims->recording, TRACE_LOSS_FILES_LATE, files);
		}
	}
}
