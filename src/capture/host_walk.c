#include "capture/host_walk.h"

#include <string.h>

#include "walk/port.h"

struct host_walk {
	struct walk walk; /* first, so that the walker's callbacks can find the rest */
	struct rule_store *store;
	const struct image *image;
	const struct snapshot *memory;
};

struct host_walk *host_walk_new(struct rule_store *store)
{
	struct host_walk *host = g_new0(struct host_walk, 1);

	host->store = store;
	return host;
}

void host_walk_free(struct host_walk *host)
{
	g_free(host);
}

bool walk_read(struct walk *walk, void *to, u32 size, u64 address)
{
	return snapshot_read(((struct host_walk *)walk)->memory, to, size, address);
}

int walk_find_rule(struct walk *walk, u64 address)
{
	struct host_walk *host = (struct host_walk *)walk;
	const struct region *region =
		address_space_find(&host->image->space, address, walk->sample.header.time_ns);

	if (!region)
		return RULE_NOT_MAPPED;

	struct code_file *file = region->file;

	walk->rule = (struct rule){ .kind = RULE_GENERATED };
	walk->rule_bias = region->bias;
	if (file && file->code) {
		file->pid = host->image->pid;

		const struct chunk *chunk = code_chunk(file->code, address - region->bias);

		rule_store_add(host->store, file->id, chunk);
		walk->rule = *chunk_rule(chunk, address - region->bias);
	}
	return RULE_FOUND;
}

const struct sample_record *host_walk_finish(struct host_walk *host,
					     const struct sample_record *sample,
					     const struct image *image,
					     const struct snapshot *memory)
{
	memcpy(&host->walk.sample, sample,
	       offsetof(struct sample_record, words) + sample_word_count(sample) * sizeof(u64));
	host->walk.runtime.jit = image->process.jit;
	host->image = image;
	host->memory = memory;
	walk_native(&host->walk);
	return &host->walk.sample;
}
