#include "walk/user/user_walk.h"

#include <string.h>

#include "base/process_memory.h"
#include "walk/receiver.h"

struct user_walk {
	struct walk walk; /* first, so that the walker's callbacks can find the rest */
	struct unwind_row_map *store;
	const struct image *image;
	const struct snapshot *memory; /* NULL to read the thread itself */
	const struct subject *subject;
	struct snapshot *kept;
	row_finder *find_row; /* if not NULL, it takes the place of `image` */
	void *finder_context;
};

struct user_walk *user_walk_new(struct unwind_row_map *store)
{
	struct user_walk *host = g_new0(struct user_walk, 1);

	host->store = store;
	host->kept = snapshot_new();
	return host;
}

void user_walk_free(struct user_walk *host)
{
	snapshot_free(host->kept);
	g_free(host);
}

bool walk_read(struct walk *walk, void *to, u32 size, u64 address)
{
	const struct user_walk *host = (struct user_walk *)walk;

	if (host->memory)
		return snapshot_read(host->memory, to, size, address);
	return memory_read((pid_t)walk->sample.key.tid, to, size, address);
}

int walk_code_is_known(struct walk *walk, u64 key)
{
	return code_cache_find(((struct user_walk *)walk)->subject->codes, key) != NULL;
}

int walk_keep_memory(struct walk *walk, u64 address, u64 size)
{
	u8 page[PAGE_BYTES];

	for (u64 end = address + size, piece; address < end; address += piece) {
		piece = MIN(end, walk_page_start(address) + PAGE_BYTES) - address;
		if (walk_read(walk, page, piece, address))
			snapshot_add(((struct user_walk *)walk)->kept, address, page, piece);
	}
	return true;
}

int walk_describe_code(struct walk *walk, u64 key, u64 address)
{
	const struct user_walk *host = (struct user_walk *)walk;

	walk->code.header = walk->sample.header;
	walk->code.key = key;
	walk->code.address = address;
	subject_take_code(host->subject, &walk->code, host->kept);
	snapshot_clear(host->kept);
	return true;
}

int walk_find_row(struct walk *walk, u64 address)
{
	struct user_walk *host = (struct user_walk *)walk;

	if (host->find_row)
		return host->find_row(host->finder_context, address, &walk->row) ? ROW_FOUND
										 : ROW_NOT_MAPPED;

	const struct region *region =
		address_space_find(&host->image->space, address, walk->sample.header.time_ns);

	if (!region)
		return ROW_NOT_MAPPED;

	struct code_file *file = region->file;

	walk->row = (struct unwind_row){ .kind = ROW_GENERATED };
	walk->row_bias = region->bias;
	if (file && file->code) {
		file->pid = host->image->pid;

		const struct chunk *chunk = code_chunk(file->code, address - region->bias);

		if (host->store)
			unwind_row_map_add(host->store, file->id, chunk);
		walk->row = *chunk_row(chunk, address - region->bias);
	}
	return ROW_FOUND;
}

static void begin(struct user_walk *host, const struct sample_record *sample,
		  const struct image *image, const struct snapshot *memory)
{
	memcpy(&host->walk.sample, sample,
	       offsetof(struct sample_record, words) + sample_word_count(sample) * sizeof(u64));
	host->walk.runtime = image->process;
	host->image = image;
	host->memory = memory;
}

const struct sample_record *user_walk_blocked(struct user_walk *host,
					      const struct blocked_thread *blocked,
					      const struct sample_record *sample,
					      const struct subject *subject,
					      const struct image *image)
{
	struct walk *walk = &host->walk;

	begin(host, sample, image, NULL);
	if (sample->native_end != WALK_WHOLE)
		return &walk->sample;
	host->subject = subject;
	walk->thread_pointer = blocked->thread_pointer;
	walk->futex = blocked->futex;
	walk->salt = walk_mix(sample->born_ns, sample->key.pid);
	walk->sample.lock = walk_lock(walk);
	walk_script(walk);
	walk_native(walk);
	return &walk->sample;
}

const struct sample_record *user_walk_finish(struct user_walk *host,
					     const struct sample_record *sample,
					     const struct image *image,
					     const struct snapshot *memory)
{
	begin(host, sample, image, memory);
	walk_native(&host->walk);
	return &host->walk.sample;
}

const struct sample_record *user_walk_native(struct user_walk *host,
					     const struct sample_record *sample,
					     const struct runtime_process *process,
					     row_finder *find_row, void *context)
{
	memcpy(&host->walk.sample, sample, offsetof(struct sample_record, words));
	host->walk.runtime = *process;
	host->memory = NULL;
	host->find_row = find_row;
	host->finder_context = context;
	walk_native(&host->walk);
	host->find_row = NULL;
	return &host->walk.sample;
}

void user_walk_read_receiver(struct user_walk *host, char *name, size_t size)
{
	struct span found = receiver_find(&host->walk);
	size_t length = found.address ? MIN(found.size, size - 1) : 0;

	/* A string without a length may end just before a page that is not there. */
	if (!walk_read(&host->walk, name, length, found.address)) {
		length = MIN(length, -found.address % PAGE_BYTES);
		length *= walk_read(&host->walk, name, length, found.address);
	}
	name[length] = '\0';
}
