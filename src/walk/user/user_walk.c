#include "walk/user/user_walk.h"

#include <string.h>

#include "base/process_memory.h"
#include "walk/common.h"

struct user_walk {
	struct walk walk; /* first, so that the walker's callbacks can find the rest */
	struct user_walk_options options;
	const struct image *image;
	const struct snapshot *memory; /* NULL to read the thread itself */
	struct process *process;
	struct snapshot *kept;
	row_finder *find_row; /* if not NULL, it takes the place of `image` */
	void *finder_context;
};

struct user_walk *user_walk_new(const struct user_walk_options *options)
{
	struct user_walk *user = g_new0(struct user_walk, 1);

	if (options)
		user->options = *options;
	user->kept = snapshot_new();
	return user;
}

void user_walk_free(struct user_walk *user)
{
	snapshot_free(user->kept);
	g_free(user);
}

bool walk_read(struct walk *walk, void *to, u32 size, u64 address)
{
	const struct user_walk *user = (struct user_walk *)walk;

	if (user->memory)
		return snapshot_read(user->memory, to, size, address);
	return memory_read((pid_t)walk->sample.key.tid, to, size, address);
}

int walk_code_is_known(struct walk *walk, u64 key)
{
	return code_cache_find(((struct user_walk *)walk)->process->codes, key) != NULL;
}

int walk_send_memory(struct walk *walk, u64 address, u64 size)
{
	u8 page[PAGE_BYTES];

	for (u64 end = address + size, piece; address < end; address += piece) {
		piece = MIN(end, walk_page_start(address) + PAGE_BYTES) - address;
		if (walk_read(walk, page, piece, address))
			snapshot_add(((struct user_walk *)walk)->kept, address, page, piece);
	}
	return true;
}

int walk_emit_code(struct walk *walk, u64 key, u64 address)
{
	const struct user_walk *user = (struct user_walk *)walk;

	walk->code.header = walk->sample.header;
	walk->code.key = key;
	walk->code.address = address;
	process_table_add_code(user->options.processes, user->process, &walk->code, user->kept);
	snapshot_clear(user->kept);
	return true;
}

int walk_find_row(struct walk *walk, u64 address)
{
	struct user_walk *user = (struct user_walk *)walk;

	if (user->find_row)
		return user->find_row(user->finder_context, address, &walk->row) ? ROW_FOUND
										 : ROW_NOT_MAPPED;

	const struct region *region =
		address_space_find(&user->image->space, address, walk->sample.header.time_ns);

	if (!region)
		return ROW_NOT_MAPPED;

	struct code_file *file = region->file;

	walk->row = (struct unwind_row){ .kind = ROW_GENERATED };
	walk->row_bias = region->bias;
	if (file && file->code) {
		file->pid = user->image->pid;

		const struct chunk *chunk = code_chunk(file->code, address - region->bias);

		if (user->options.on_chunk)
			user->options.on_chunk(user->options.context, file->id, chunk);
		walk->row = *chunk_row(chunk, address - region->bias);
	}
	return ROW_FOUND;
}

static void begin(struct user_walk *user, const struct sample_record *sample,
		  const struct image *image, const struct snapshot *memory)
{
	memcpy(&user->walk.sample, sample, sample_record_size(sample));
	runtimes_export(image->runtimes, &user->walk.runtime, user->walk.other_runtimes);
	user->image = image;
	user->memory = memory;
}

struct sample_record *user_walk_blocked(struct user_walk *user,
					const struct blocked_thread *blocked,
					const struct sample_record *sample, struct process *process,
					const struct image *image)
{
	struct walk *walk = &user->walk;

	begin(user, sample, image, NULL);
	if (sample->native_end != WALK_WHOLE)
		return &walk->sample;
	user->process = process;
	walk->thread_pointer = blocked->thread_pointer;
	walk->futex = blocked->futex;
	walk->salt = walk_mix(sample->image_start_ns, sample->key.pid);
	walk->sample.lock = walk_lock(walk);
	walk_script(walk);
	walk_native(walk);
	return &walk->sample;
}

const struct sample_record *user_walk_finish(struct user_walk *user,
					     const struct sample_record *sample,
					     const struct image *image,
					     const struct snapshot *memory)
{
	begin(user, sample, image, memory);
	walk_native(&user->walk);
	return &user->walk.sample;
}

const struct sample_record *user_walk_native(struct user_walk *user,
					     const struct sample_record *sample,
					     const struct runtime_process *process,
					     row_finder *find_row, void *context)
{
	memcpy(&user->walk.sample, sample, offsetof(struct sample_record, words));
	user->walk.runtime = *process;
	memset(user->walk.other_runtimes, 0, sizeof(user->walk.other_runtimes));
	user->memory = NULL;
	user->find_row = find_row;
	user->finder_context = context;
	walk_native(&user->walk);
	user->find_row = NULL;
	return &user->walk.sample;
}

void user_walk_read_receiver(struct user_walk *user, char *name, size_t size)
{
	walk_receiver(&user->walk);

	struct span found = user->walk.receiver;
	size_t length = found.address ? MIN(found.size, size - 1) : 0;

	/* A string without a length may end just before a page that is not there. */
	if (!walk_read(&user->walk, name, length, found.address)) {
		length = MIN(length, -found.address % PAGE_BYTES);
		length *= walk_read(&user->walk, name, length, found.address);
	}
	name[length] = '\0';
}
