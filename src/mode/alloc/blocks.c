#include "mode/alloc/blocks.h"

#include <math.h>

#include "recording/heap.h"
#include "recording/intern/keys.h"
#include "recording/losses.h"

struct amount {
	double count, bytes;
};

struct row_key {
	struct allocation_site site;
	const char *thread, *script_name;
	int64_t pid, stack, bucket;
};

/* The unrounded estimates behind one heap_row. `left` is what exited processes still held. */
struct sums {
	struct row_key key;
	guint row;
	struct amount allocated, held, left, at_peak;
	uint64_t held_blocks;
	uint64_t peak_seen; /* the peak that `at_peak` is for; at any later one, it equals `held` */
	double most_held, aged_bytes; /* the second: bytes times their age, of those never freed */
	uint64_t oldest_ns, rises, last_rise_ns;
	bool is_changed;
};

struct block {
	struct sums *sums;
	u64 size, born_ns;
	double count; /* how many allocations this sampled block stands for */
};

struct blocks {
	struct recording *recording;
	double sample_bytes;
	uint32_t limit;
	GHashTable *all_sums;
	GPtrArray *changed;
	GArray *all, *spare; /* of struct block, and of the free places in `all` */
	double held_bytes, peak_bytes;
	uint64_t peaks, peak_ns;
};

DEFINE_KEY(row, sizeof(struct row_key))

struct blocks *blocks_new(struct recording *recording, uint64_t sample_bytes, uint32_t limit)
{
	struct blocks blocks = { recording,
				 (double)sample_bytes,
				 limit,
				 g_hash_table_new_full(row_hash, row_equal, g_free, NULL),
				 g_ptr_array_new(),
				 g_array_new(false, false, sizeof(struct block)),
				 g_array_new(false, false, sizeof(guint)) };

	return g_memdup2(&blocks, sizeof(blocks));
}

void blocks_free(struct blocks *blocks)
{
	g_hash_table_unref(blocks->all_sums);
	g_ptr_array_unref(blocks->changed);
	g_array_unref(blocks->all);
	g_array_unref(blocks->spare);
	g_free(blocks);
}

static void add_row(const struct blocks *blocks, struct sums *sums)
{
	const struct row_key *key = &sums->key;
	GArray *rows = blocks->recording->trace.tables[TABLE_HEAP];

	sums->row = rows->len;
	g_array_append_vals(rows,
			    &(struct heap_row){ key->pid, key->thread, key->site.file,
						key->site.type, key->site.name, key->bucket,
						.stack = key->stack,
						.script_name = key->script_name },
			    1);
}

static struct sums *sums_for(struct blocks *blocks, pid_t pid, const struct origin *origin,
			     u64 size)
{
	struct row_key key = { origin->site,	    origin->thread,
			       origin->script_name, pid,
			       origin->stack,	    size ? 1LL << (g_bit_storage(size) - 1) : 0 };
	struct sums *sums = g_hash_table_lookup(blocks->all_sums, &key);

	if (!sums) {
		sums = g_memdup2(&(struct sums){ key, .peak_seen = blocks->peaks }, sizeof(*sums));
		g_hash_table_add(blocks->all_sums, sums);
		add_row(blocks, sums);
	}
	return sums;
}

/* Call it before changing the sums, so that it can save their value at the last peak. */
static void mark_changed(struct blocks *blocks, struct sums *sums)
{
	if (sums->peak_seen != blocks->peaks)
		sums->at_peak = sums->held;
	sums->peak_seen = blocks->peaks;
	if (!sums->is_changed)
		g_ptr_array_add(blocks->changed, sums);
	sums->is_changed = true;
}

static void add(struct amount *amount, const struct block *block, double sign)
{
	amount->count += sign * block->count;
	amount->bytes += sign * block->count * (double)block->size;
}

static struct block *block_at(const struct blocks *blocks, u64 place)
{
	return &g_array_index(blocks->all, struct block, place - 1);
}

/* Starts to track a block. Returns 1 + its index in `all`, or 0 if that is full. */
static guint track(struct blocks *blocks, struct block block)
{
	guint place;

	if (blocks->spare->len) {
		place = g_array_index(blocks->spare, guint, blocks->spare->len - 1);
		g_array_set_size(blocks->spare, blocks->spare->len - 1);
	} else if (blocks->all->len < blocks->limit) {
		place = g_array_set_size(blocks->all, blocks->all->len + 1)->len;
	} else {
		losses_add(blocks->recording, EVENTS_BLOCKS_UNFOLLOWED, 1);
		return 0;
	}
	*block_at(blocks, place) = block;
	mark_changed(blocks, block.sums);
	add(&block.sums->held, &block, 1);
	block.sums->held_blocks++;
	blocks->held_bytes += block.count * (double)block.size;
	return place;
}

static void note_peak(struct blocks *blocks, u64 time_ns)
{
	if (blocks->held_bytes > blocks->peak_bytes + 0.5) {
		blocks->peak_bytes = blocks->held_bytes;
		blocks->peak_ns = time_ns;
		blocks->peaks++;
	}
}

static struct block untrack(struct blocks *blocks, guint place)
{
	struct block block = *block_at(blocks, place);

	mark_changed(blocks, block.sums);
	add(&block.sums->held, &block, -1);
	/* So that no floating-point error is left over. */
	if (!--block.sums->held_blocks)
		block.sums->held = (struct amount){ 0 };
	blocks->held_bytes -= block.count * (double)block.size;
	block_at(blocks, place)->sums = NULL;
	g_array_append_val(blocks->spare, place);
	return block;
}

static struct block count(struct blocks *blocks, pid_t pid, const struct origin *origin, u64 size,
			  u64 time_ns, bool is_sample)
{
	struct block block = { sums_for(blocks, pid, origin, size), size, time_ns,
			       is_sample && size
				       ? -1 / expm1(-(double)size / ldexp(blocks->sample_bytes,
									  (int)origin->halvings))
				       : 1 };

	mark_changed(blocks, block.sums);
	add(&block.sums->allocated, &block, 1);
	return block;
}

void blocks_allocate(struct blocks *blocks, struct heap_process *process,
		     const struct origin *origin, u64 address, u64 size, u64 time_ns)
{
	struct block block =
		count(blocks, process->pid, origin, size, time_ns, blocks->sample_bytes > 0);

	if (!address || process->is_ending)
		return;
	/* A block still at this address was freed unseen, or is being resized by another thread. */
	blocks_release(blocks, process, address, G_MAXUINT64);

	guint place = track(blocks, block);

	if (place && !map_put(&process->blocks, address, place))
		untrack(blocks, place);
	note_peak(blocks, time_ns);
}

void blocks_release(struct blocks *blocks, struct heap_process *process, u64 address, u64 before_ns)
{
	u64 place = address && !process->is_ending ? map_get(&process->blocks, address) : 0;

	if (place && block_at(blocks, place)->born_ns <= before_ns)
		untrack(blocks, map_take(&process->blocks, address));
}

void blocks_move(struct heap_process *process, u64 from, u64 to)
{
	u64 place =
		from && to && !map_get(&process->blocks, to) ? map_take(&process->blocks, from) : 0;

	if (place)
		map_put(&process->blocks, to, place);
}

static int compare_addresses(const void *one, const void *other)
{
	return (one > other) - (one < other);
}

static void track_mapping(struct blocks *blocks, struct heap_process *process, u64 address,
			  struct block block)
{
	guint place = track(blocks, block);

	process->mappings = process->mappings ?: g_tree_new(compare_addresses);
	if (place)
		g_tree_insert(process->mappings, (void *)address, GUINT_TO_POINTER(place));
}

void blocks_map(struct blocks *blocks, struct heap_process *process, const struct origin *origin,
		u64 address, u64 size, u64 time_ns)
{
	struct block block = count(blocks, process->pid, origin, size, time_ns, false);

	if (!address || process->is_ending)
		return;
	blocks_unmap(blocks, process, address, size);
	track_mapping(blocks, process, address, block);
	note_peak(blocks, time_ns);
}

bool blocks_unmap(struct blocks *blocks, struct heap_process *process, u64 address, u64 size)
{
	u64 end = (address + size + PAGE_BYTES - 1) & -PAGE_BYTES;
	bool was_tracked = false;

	while (process->mappings && !process->is_ending && end > address) {
		GTreeNode *after = g_tree_lower_bound(process->mappings, (void *)end);
		GTreeNode *node =
			after ? g_tree_node_previous(after) : g_tree_node_last(process->mappings);
		u64 start = node ? (u64)g_tree_node_key(node) : 0;
		guint place = node ? GPOINTER_TO_UINT(g_tree_node_value(node)) : 0;

		if (!node || start + block_at(blocks, place)->size <= address)
			break;

		struct block before = untrack(blocks, place), behind = before;

		g_tree_remove(process->mappings, (void *)start);
		behind.size = start + before.size - MIN(end, start + before.size);
		before.size = address - MIN(address, start);
		if (behind.size)
			track_mapping(blocks, process, end, behind);
		if (before.size)
			track_mapping(blocks, process, start, before);
		was_tracked = true;
	}
	return was_tracked;
}

static void note_age(struct blocks *blocks, const struct block *block, u64 time_ns)
{
	u64 age_ns = time_ns - MIN(time_ns, block->born_ns);

	mark_changed(blocks, block->sums);
	block->sums->aged_bytes += block->count * (double)block->size * (double)age_ns;
	block->sums->oldest_ns = MAX(block->sums->oldest_ns, age_ns);
}

static void keep_as_live(struct blocks *blocks, guint place, u64 time_ns)
{
	struct block block = untrack(blocks, place);

	add(&block.sums->left, &block, 1);
	note_age(blocks, &block, time_ns);
}

void blocks_end_process(struct blocks *blocks, struct heap_process *process, u64 time_ns)
{
	MAP_FOR_EACH(&process->blocks, slot)
		keep_as_live(blocks, slot->value, time_ns);
	map_clear(&process->blocks);
	for (GTreeNode *node = process->mappings ? g_tree_node_first(process->mappings) : NULL;
	     node; node = g_tree_node_next(node))
		keep_as_live(blocks, GPOINTER_TO_UINT(g_tree_node_value(node)), time_ns);
	g_clear_pointer(&process->mappings, g_tree_unref);
}

static int64_t rounded(double estimate)
{
	return llround(CLAMP(estimate, 0, (double)RECORDING_COUNT_MAX));
}

static struct heap_row *row_of(const struct blocks *blocks, const struct sums *sums)
{
	return TRACE_ROW(&blocks->recording->trace, TABLE_HEAP, heap_row, sums->row);
}

uint64_t blocks_tick(struct blocks *blocks, u64 time_ns)
{
	struct recording *recording = blocks->recording;

	for (guint index = 0; index < blocks->changed->len; index++) {
		struct sums *sums = blocks->changed->pdata[index];
		struct heap_row *row = row_of(blocks, sums);
		double live_bytes = sums->held.bytes + sums->left.bytes;

		if (heap_measure_of(recording) == HEAP_ALLOCATED_BYTES)
			heap_add_sample(recording, row, time_ns,
					rounded(sums->allocated.bytes) - row->allocated_bytes);
		if (live_bytes > sums->most_held + 0.5) {
			sums->most_held = live_bytes;
			sums->rises++;
			sums->last_rise_ns = time_ns;
		}
		row->allocated_count = rounded(sums->allocated.count);
		row->allocated_bytes = rounded(sums->allocated.bytes);
		row->live_count = rounded(sums->held.count + sums->left.count);
		row->live_bytes = rounded(live_bytes);
		row->mean_age_ns = live_bytes > 0 ? rounded(sums->aged_bytes / live_bytes) : 0;
		row->oldest_age_ns = rounded((double)sums->oldest_ns);
		row->rises = (int64_t)sums->rises;
		row->last_rise_ns = (int64_t)sums->last_rise_ns;
		sums->is_changed = false;
		trace_revise(&recording->trace, sums->row);
	}
	g_ptr_array_set_size(blocks->changed, 0);
	return rounded(blocks->held_bytes);
}

void blocks_finish(struct blocks *blocks, u64 time_ns)
{
	GHashTableIter iterator;
	struct sums *sums;

	for (guint place = 1; place <= blocks->all->len; place++)
		if (block_at(blocks, place)->sums)
			note_age(blocks, block_at(blocks, place), time_ns);
	blocks_tick(blocks, time_ns);
	blocks->recording->metadata.peak_ns = blocks->peak_ns;
	for (g_hash_table_iter_init(&iterator, blocks->all_sums);
	     g_hash_table_iter_next(&iterator, (void **)&sums, NULL);) {
		struct amount amount =
			sums->peak_seen == blocks->peaks ? sums->at_peak : sums->held;

		row_of(blocks, sums)->peak_count = rounded(amount.count);
		row_of(blocks, sums)->peak_bytes = rounded(amount.bytes);
		trace_revise(&blocks->recording->trace, sums->row);
	}
}

void blocks_begin_period(struct blocks *blocks, struct compaction *compaction, u64 time_ns)
{
	g_autoptr(GList) all_sums = g_hash_table_get_keys(blocks->all_sums);

	g_hash_table_steal_all(blocks->all_sums);
	blocks->peak_bytes = blocks->held_bytes;
	blocks->peak_ns = time_ns;
	for (const GList *at = all_sums; at; at = at->next) {
		struct sums *sums = at->data;

		if (!sums->held_blocks) {
			g_free(sums);
			continue;
		}
		*sums = (struct sums){ sums->key,
				       .held = sums->held,
				       .at_peak = sums->held,
				       .held_blocks = sums->held_blocks,
				       .peak_seen = blocks->peaks,
				       .most_held = sums->held.bytes };
		sums->key.stack = compaction_keep(compaction, sums->key.stack);
		compaction_keep_string(compaction, sums->key.thread);
		compaction_keep_string(compaction, sums->key.script_name);
		compaction_keep_string(compaction, sums->key.site.file);
		compaction_keep_string(compaction, sums->key.site.type);
		compaction_keep_string(compaction, sums->key.site.name);
		g_hash_table_add(blocks->all_sums, sums);
		add_row(blocks, sums);
		mark_changed(blocks, sums);
	}
}
