#include "heap.h"

#include "unit.h"

#include <string.h>

struct walk walker;
u64 heap_used;
bool heap_out_of_room;
GHashTable *heap_codes;

static u8 heap[1 << 20];
static struct snapshot *kept;
static struct runtime *decoders[RUNTIME_IDS];
static struct binary *binary;

bool walk_read(struct walk *unused, void *to, u32 size, u64 address)
{
	if (address - HEAP > sizeof(heap) || size > sizeof(heap) - (address - HEAP))
		return false;
	return memcpy(to, heap + (address - HEAP), size);
}

int walk_code_is_known(struct walk *unused, u64 key)
{
	return g_hash_table_contains(heap_codes, GSIZE_TO_POINTER(key));
}

int walk_send_memory(struct walk *unused, u64 address, u64 size)
{
	assert_in_range(size, 0, sizeof(heap));
	if (address - HEAP < sizeof(heap))
		snapshot_add(kept, address, heap + (address - HEAP),
			     MIN(size, sizeof(heap) - (address - HEAP)));
	return !heap_out_of_room;
}

int walk_emit_code(struct walk *unused, u64 key, u64 address)
{
	const struct runtime *decoder = decoders[walker.code.runtime];

	walker.code.address = address;
	g_hash_table_insert(heap_codes, GSIZE_TO_POINTER(key),
			    decoder->type->read_code(decoder, 0, kept, &walker.code));
	snapshot_clear(kept);
	return true;
}

static void free_code(void *code)
{
	script_code_free(code);
}

void heap_add_runtime(struct runtime *runtime)
{
	runtime->binary = binary;
	decoders[runtime->type->id] = runtime;
}

void heap_start(struct runtime *runtime)
{
	binary = binary_open_vdso();
	heap_add_runtime(runtime);
	kept = snapshot_new();
	heap_codes = g_hash_table_new_full(NULL, NULL, NULL, free_code);
	memset(heap, 0, sizeof(heap));
	memset(&walker, 0, sizeof(walker));
	heap_used = heap_out_of_room = 0;
}

int heap_stop(void **state)
{
	binary_free(binary);
	snapshot_free(kept);
	g_hash_table_unref(heap_codes);
	return 0;
}

u64 heap_allocate(u64 size)
{
	heap_used += size;
	assert_true(heap_used <= sizeof(heap));
	return HEAP + heap_used - size;
}

void heap_put(u64 address, const void *bytes, size_t size)
{
	memcpy(heap + (address - HEAP), bytes, size);
}

void heap_save_seed(void)
{
	const char *folder = g_getenv("FUZZ_SEEDS");

	if (!folder || walker.other_runtimes[0].id || heap_used > IMAGE_WORDS * sizeof(u64))
		return;

	struct image_header header = { walker.runtime, walker.thread_pointer, walker.futex };
	g_autoptr(GByteArray) seed = g_byte_array_new();

	g_byte_array_append(seed, &(u8){ 0 }, 1);
	g_byte_array_append(seed, (const u8 *)&header, sizeof(header));
	for (struct image_word word = { 0 }; word.index < IMAGE_WORDS; word.index++) {
		memcpy(&word.value, heap + word.index * sizeof(u64), sizeof(u64));
		if (word.value)
			g_byte_array_append(seed, (const u8 *)&word, sizeof(word));
	}

	g_autofree char *name = g_compute_checksum_for_data(G_CHECKSUM_SHA1, seed->data, seed->len);
	g_autofree char *path = g_build_filename(folder, name, NULL);

	assert_true(g_file_set_contents_full(path, (const char *)seed->data, seed->len,
					     G_FILE_SET_CONTENTS_NONE, 0644, NULL));
}

enum walk_end heap_walk(void)
{
	heap_save_seed();
	walker.sample.header.time_ns++;
	walker.hash = walker.sample.script_count = walker.sample.script_end = walker.incomplete = 0;
	walk_script(&walker);
	return walker.sample.script_end;
}

const struct script_frame *heap_frame(size_t index)
{
	return (const struct script_frame *)walker.sample.words + index;
}

static const struct script_code *code_of(size_t index)
{
	return g_hash_table_lookup(heap_codes, GSIZE_TO_POINTER(heap_frame(index)->code));
}

const char *heap_name(size_t index)
{
	return code_of(index) ? code_of(index)->name : "";
}

void heap_walk_damaged(u64 start)
{
	if (g_getenv("FUZZ_SEEDS"))
		return;

	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	g_autofree u8 *intact = g_memdup2(heap, heap_used);
	u64 words = (HEAP + heap_used - start) / sizeof(u64);

	for (int round = 0; round < 3000; round++) {
		memcpy(heap, intact, heap_used);
		for (int damage = 0; damage < 20; damage++) {
			u64 values[] = { HEAP + g_rand_int(random) % heap_used, ~0ULL,
					 g_rand_int(random) };

			PUT(u64, start + g_rand_int(random) % words * sizeof(u64),
			    values[g_rand_int(random) % 3]);
		}
		g_hash_table_remove_all(heap_codes);
		walker.use_leases = true;
		assert_int_not_equal(heap_walk(), WALK_ABSENT);
		assert_in_range(walker.sample.script_count, 0, SCRIPT_FRAMES_MAX);
		for (size_t index = 0; index < walker.sample.script_count; index++)
			if (code_of(index))
				assert_true(code_of(index)->type->frame_line(
						    code_of(index), heap_frame(index)) >= -1);
	}
}
