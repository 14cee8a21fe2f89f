/* The reader of CPython's objects, on made-up memory of each version, whole and damaged. */
#include "heap.h"
#include "unit.h"

#include "runtime/python/objects/reader.h"

#define THREADS 20
#define FIRST_TID 100
#define INTERPRETER_BYTES 8192
#define TYPE_BYTES 1024
#define DELETED (-2)
#define CELL "/tmp/ipykernel_7/123.py"
#define READS_MAX 1024

static struct python python = { .runtime = { .type = &python_type } };
static struct runtime_hints hints;
static struct live_runtime live = { &python.runtime, &walker.runtime, .hints = &hints };
static struct python_reader reader;
static u64 str_type, int_type, list_type, tuple_type, dict_type, pointers[THREADS];
static unsigned int reads;

static bool read_heap(pid_t tid, void *to, size_t size, uint64_t address)
{
	reads++;
	return walk_read(&walker, to, size, address);
}

static u64 words(size_t count)
{
	return heap_allocate(count * sizeof(u64));
}

static u64 new_type(u64 flags)
{
	u64 type = heap_allocate(TYPE_BYTES);

	PUT(u64, type + reader.objects->header + PYTHON_TYPE_FLAGS, flags);
	return type;
}

/* With room for a managed dict before it. */
static u64 new_object(u64 type, u64 length, size_t bytes)
{
	u64 object = words(4 + (reader.objects->header + bytes + 7) / 8) + 4 * sizeof(u64);

	PUT(u64, object + reader.layout->object.type, type);
	PUT(u64, object + reader.layout->object.length, length);
	return object;
}

static u64 new_str(const char *text)
{
	glong length;
	g_autofree gunichar *characters = g_utf8_to_ucs4_fast(text, -1, &length);
	bool is_ascii = g_str_is_ascii(text);
	u64 str = new_object(str_type, length, 56 + (length + 1) * (is_ascii ? 1 : 4));
	u8 state = PYTHON_STRING_COMPACT | (is_ascii ? PYTHON_STRING_ASCII | 1 : 4);

	PUT(u8, str + reader.layout->string.state, state << reader.layout->string.state_shift);
	if (is_ascii)
		heap_put(str + reader.layout->string.ascii_data, text, length);
	else
		heap_put(str + reader.layout->string.compact_data, characters, length * 4);
	return str;
}

static u64 new_int(s64 value)
{
	u64 rest = ABS(value), count = !!rest + !!(rest >> 30) + !!(rest >> 60);
	u64 tag = count << 3 | (value < 0 ? 2 : !value);
	u64 object = new_object(int_type,
				reader.objects->has_tagged_ints ? tag
				: value < 0			? -count
								: count,
				24);

	for (u64 at = object + reader.objects->header + PYTHON_INT_DIGITS; rest;
	     at += 4, rest >>= 30)
		PUT(u32, at, rest & ((1 << 30) - 1));
	return object;
}

static u64 new_sequence(u64 type, const u64 *items, size_t count)
{
	u64 object = new_object(type, count, 16 + count * sizeof(u64));
	u64 array = type == list_type ? words(count) : object + reader.objects->tuple_items;

	PUT(u64, object + reader.objects->header + PYTHON_LIST_ITEMS, array);
	heap_put(array, items, count * sizeof(u64));
	return object;
}

struct item {
	u64 key, value;
	u64 hash; /* of an int */
};

static u64 new_keys(const struct item *items, size_t count)
{
	u8 log2_slots = MAX(3, g_bit_storage(count * 3 / 2));
	u64 slots = 1ULL << log2_slots, index_bytes = slots < 256 ? 1 : 2;
	bool is_sized = reader.objects->has_sized_keys, has_hashes = !is_sized || items->hash;
	u64 keys = words(is_sized ? 4 : 5), indexes = heap_allocate(slots * index_bytes);
	g_autofree s16 *table = memset(g_new(s16, slots), 0xff, slots * sizeof(s16));

	if (is_sized)
		heap_put(keys,
			 &(struct python_keys){
				 .log2_slots = log2_slots, .kind = !has_hashes, .entries = count },
			 sizeof(struct python_keys));
	else
		heap_put(keys, &(struct python_old_keys){ .slots = slots, .entries = count },
			 sizeof(struct python_old_keys));
	for (size_t index = 0; index < count; index++) {
		u64 slot = items[index].hash % slots;

		for (u64 perturb = items[index].hash; table[slot] != -1;) {
			perturb >>= 5;
			slot = (slot * 5 + perturb + 1) % slots;
		}
		table[slot] = (s16)(items[index].key ? (int)index : DELETED);
		if (has_hashes)
			PUT(u64, words(1), items[index].hash);
		PUT(u64, words(1), items[index].key);
		PUT(u64, words(1), items[index].value);
	}
	for (u64 slot = 0; slot < slots; slot++)
		heap_put(indexes + slot * index_bytes, &table[slot], index_bytes);
	return keys;
}

static u64 new_dict(const struct item *items, size_t count)
{
	u64 dict = new_object(dict_type, count, 32);

	PUT(u64, dict + reader.objects->header + PYTHON_DICT_KEYS, new_keys(items, count));
	return dict;
}

/* Like a module or a class. */
static u64 new_namespace(const char *name, u64 value)
{
	u64 type = new_type(0), object = new_object(type, 0, 8);
	const struct item items[] = { { new_str("__doc__"), new_int(0) },
				      { new_str(name), value } };

	PUT(u64, type + reader.objects->header + PYTHON_TYPE_DICT_OFFSET, reader.objects->header);
	PUT(u64, object + reader.objects->header, new_dict(items, 2));
	return object;
}

static u64 new_thread_type(void)
{
	u64 type = new_type(PYTHON_HAS_MANAGED_DICT | PYTHON_HAS_INLINE_VALUES);
	const struct item items[] = { { new_str("_name") }, { new_str("_native_id") } };

	PUT(u64, type + reader.objects->cached_keys, new_keys(items, 2));
	PUT(u64, type + reader.layout->object.type_size, reader.objects->header);
	if (reader.objects->attributes == PYTHON_ATTRIBUTES_UNMANAGED)
		PUT(u64, type + reader.objects->header + PYTHON_TYPE_DICT_OFFSET,
		    reader.objects->header);
	return type;
}

/* Its values are apart from its class's keys, in this version's way. */
static u64 new_thread(u64 type, const char *name, pid_t tid)
{
	const struct python_object_layout *layout = reader.objects;
	u64 object = new_object(type, 0, 24), values = object + layout->header + sizeof(u64), keys;

	PUT(u64, values, new_str(name));
	PUT(u64, values + sizeof(u64), new_int(tid));
	if (layout->attributes == PYTHON_ATTRIBUTES_INLINE) {
		heap_put(object + layout->header,
			 &(struct python_values){ .capacity = 2, .is_valid = true },
			 sizeof(struct python_values));
	} else if (layout->attributes == PYTHON_ATTRIBUTES_TAGGED_POINTER) {
		PUT(u64, object - layout->managed_dict, values - 1);
	} else if (layout->attributes == PYTHON_ATTRIBUTES_TWO_POINTERS) {
		PUT(u64, object - layout->managed_dict - sizeof(u64), values);
	} else {
		u64 dict = new_object(dict_type, 2, 32);

		walk_read(&walker, &keys, sizeof(keys), type + layout->cached_keys);
		PUT(u64, dict + layout->header + PYTHON_DICT_KEYS, keys);
		PUT(u64, dict + layout->header + PYTHON_DICT_VALUES, values);
		PUT(u64, object + layout->header, dict);
	}
	return object;
}

/* Thread 0 has ended. All pointers are multiples of 256, so their hashes collide. */
static u64 new_threading(void)
{
	struct item items[THREADS];
	u64 type = new_thread_type();

	for (int index = 0; index < THREADS; index++) {
		g_autofree char *name = g_strdup_printf("worker-%d", index);

		heap_allocate(-heap_used % 256);
		pointers[index] = words(1);
		PUT(u64, pointers[index], pointers[index]);
		items[index] = (struct item){ .hash = pointers[index] };
		if (index) {
			items[index].key = new_int((s64)pointers[index]);
			items[index].value = new_thread(type, name, FIRST_TID + index);
		}
	}
	return new_namespace("_active", new_dict(items, THREADS));
}

static u64 new_modules(void)
{
	u64 lines[] = { new_str("x = 1\n"), new_str(""), new_str("y = '€'") };
	u64 entry[] = { new_int(0), new_int(0), new_sequence(list_type, lines, 3), new_str(CELL) };
	u64 cache =
		new_dict(&(struct item){ new_str(CELL), new_sequence(tuple_type, entry, 4) }, 1);
	u64 numbers = new_dict(&(struct item){ new_str(CELL), new_int(3) }, 1);
	u64 shell = new_namespace("compile", new_namespace("_filename_map", numbers));
	const struct item items[] = {
		{ new_str("linecache"), new_namespace("cache", cache) },
		{ new_str("IPython.core.interactiveshell"),
		  new_namespace("InteractiveShell", new_namespace("_instance", shell)) },
		{ new_str("threading"), new_threading() },
	};

	return new_dict(items, G_N_ELEMENTS(items));
}

static void build(const struct python_version *version)
{
	struct python_process *process = STORED_AS(struct python_process, walker.runtime.data);

	python.version = version;
	heap_start(&python.runtime);
	walker.runtime.id = RUNTIME_PYTHON;
	*process = (struct python_process){ .runtime = words(128), .layout = version->layout };
	hints = (struct runtime_hints){ 0 };
	live.memory = page_cache_new(read_heap, READS_MAX);
	reader = python_reader_of(&live);
	assert_non_null(reader.objects);

	u64 interpreter = heap_allocate(INTERPRETER_BYTES),
	    offset = reader.objects->modules ?: 7000;

	str_type = new_type(PYTHON_IS_STR);
	int_type = new_type(PYTHON_IS_INT);
	list_type = new_type(PYTHON_IS_LIST);
	tuple_type = new_type(PYTHON_IS_TUPLE);
	dict_type = new_type(PYTHON_IS_DICT);
	PUT(u64, reader.runtime + version->layout.runtime.interpreters + PYTHON_MAIN_INTERPRETER,
	    interpreter);
	PUT(u64, reader.runtime + reader.objects->modules_offset, offset);
	PUT(u64, interpreter + offset, new_modules());
}

static void on_each_version(void (*test)(void))
{
	int count = 0;

	for (int row = 0; row < 2 * 32; row++) {
		const struct python_version *version = python_version_find(3, row / 2, row % 2);

		if (!version)
			continue;
		build(version);
		test();
		page_cache_free(live.memory);
		heap_stop(NULL);
		count++;
	}
	assert_true(count >= 8);
}

static void assert_text(char *found, const char *expected)
{
	assert_string_equal(found ?: "(none)", expected ?: "(none)");
	g_free(found);
}

static void check_scalars(void)
{
	const s64 values[] = { 0, 7, -7, 1 << 30, -(1LL << 59), 1LL << 60 };
	u64 objects[G_N_ELEMENTS(values)], ascii = new_str("cart"), wide = new_str("\U0001f4b6-ü");
	u64 unended = new_str("cart"), list = new_sequence(list_type, &ascii, 1);
	s64 value;

	for (size_t index = 0; index < G_N_ELEMENTS(values); index++)
		objects[index] = new_int(values[index]);
	PUT(u64, unended + reader.layout->object.length, 3);
	for (size_t index = 0; index < G_N_ELEMENTS(values) - 1; index++) {
		assert_true(python_read_int(&reader, objects[index], &value));
		assert_int_equal(value, values[index]);
	}
	assert_false(python_read_int(&reader, objects[G_N_ELEMENTS(values) - 1], &value));
	assert_false(python_read_int(&reader, list, &value));
	assert_text(python_read_str(&reader, ascii, 4), "cart");
	assert_text(python_read_str(&reader, wide, 3), "\U0001f4b6-ü");
	assert_text(python_read_str(&reader, ascii, 3), NULL);
	assert_text(python_read_str(&reader, unended, 4), NULL);
	assert_text(python_read_str(&reader, objects[1], 4), NULL);
	assert_text(python_read_str(&reader, 0, 4), NULL);
	assert_int_equal(python_sequence_item(&reader, python_open_sequence(&reader, list), 0),
			 ascii);
	assert_int_equal(python_sequence_item(&reader, python_open_sequence(&reader, list), 1), 0);
	assert_int_equal(python_open_sequence(&reader, ascii).count, 0);
	assert_int_equal(python_open_dict(&reader, list).count, 0);
}

static void test_values_are_read_only_as_their_own_types(void **state)
{
	on_each_version(check_scalars);
}

static void check_large_dict(void)
{
	struct item items[300];

	for (u64 index = 0; index < G_N_ELEMENTS(items); index++)
		items[index] = (struct item){ new_int((s64)(index + 1) << 23), index + 1,
					      (index + 1) << 23 };

	struct python_dict dict = python_open_dict(&reader, new_dict(items, G_N_ELEMENTS(items)));

	for (u64 index = 0; index <= G_N_ELEMENTS(items); index++)
		assert_int_equal(python_dict_find_int(&reader, &dict, index << 23), index);
}

static void test_ints_are_found_by_their_hashes(void **state)
{
	on_each_version(check_large_dict);
}

static void check_hints(void)
{
	const struct item items[] = { { new_str("a"), 1 },
				      { new_str("b"), 2 },
				      { new_str("c"), 3 } };
	u64 objects[] = { new_dict(items, 3), new_dict(items + 1, 2) };
	struct python_dict whole = python_open_dict(&reader, objects[0]), earlier = whole;
	struct python_dict other = python_open_dict(&reader, objects[1]);
	struct python_hint hint = { 0 };

	earlier.count = 1;
	assert_int_equal(python_dict_find(&reader, &earlier, "b", &hint), 0);
	assert_int_equal(python_dict_find(&reader, &other, "b", &hint), 2);
	assert_int_equal(python_dict_find(&reader, &earlier, "b", &hint), 0);
	assert_int_equal(python_dict_find(&reader, &whole, "b", &hint), 2);
	assert_int_equal(python_dict_find(&reader, &other, "b", &hint), 2);
}

static void test_a_hint_that_is_out_of_date_does_not_mislead(void **state)
{
	on_each_version(check_hints);
}

static char *name_of(u64 pointer, pid_t tid, bool is_main)
{
	return python_read_thread_name(&live, &(struct native_thread){ pointer, tid, is_main });
}

static void check_names_and_cells(void)
{
	struct notebook_cell cell = python_read_cell(&live, CELL, 100);

	assert_text(cell.text, "x = 1\n\ny = '€'\n");
	assert_text(cell.title, "Cell In[3]");
	assert_null(python_read_cell(&live, CELL, 16).text);
	assert_null(python_read_cell(&live, "/tmp/ipykernel_7/124.py", 100).text);
	for (int index = 0; index < THREADS; index++) {
		g_autofree char *name = index ? g_strdup_printf("worker-%d", index) : NULL;

		assert_text(name_of(pointers[index], FIRST_TID + index, false), name);
		assert_text(name_of(0, FIRST_TID + index, false), name);
		/* Another thread has its pointer now; or it has forked. */
		assert_text(name_of(pointers[index], 1, false), NULL);
		assert_text(name_of(pointers[index], 1, true), name);
	}
	walker.thread_pointer = pointers[1];
	heap_save_seed();
}

static void test_threads_and_cells(void **state)
{
	on_each_version(check_names_and_cells);
}

static void check_damaged(void)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	g_autofree u64 *intact = g_malloc(heap_used);
	g_autoptr(GArray) used = g_array_new(false, false, sizeof(u64));
	int found = 0, rounds = g_getenv("FUZZ_SEEDS") ? 0 : 300;

	walk_read(&walker, intact, heap_used, HEAP);
	for (u64 index = 0; index < heap_used / sizeof(u64); index++)
		if (intact[index])
			g_array_append_val(used, index);
	for (int round = 0; round < rounds; round++) {
		heap_put(HEAP, intact, heap_used);
		for (int damage = round % 12; damage; damage--) {
			u64 index = g_array_index(used, u64, g_rand_int(random) % used->len);
			u64 values[] = {
				intact[g_array_index(used, u64, g_rand_int(random) % used->len)],
				intact[index] ^ 1ULL << g_rand_int(random) % 64, ~0ULL, 1ULL << 63,
				g_rand_int(random)
			};

			PUT(u64, HEAP + index * sizeof(u64),
			    values[g_rand_int(random) % G_N_ELEMENTS(values)]);
		}
		page_cache_clear(live.memory);
		reads = 0;

		g_autofree char *name = name_of(round % 2 ? pointers[5] : 0, FIRST_TID + 5, false);
		struct notebook_cell cell = python_read_cell(&live, CELL, 100);

		assert_in_range(strlen(name ?: ""), 0, 4 * RUNTIME_THREAD_NAME_MAX);
		assert_in_range(strlen(cell.text ?: ""), 0, 100);
		assert_in_range(reads, 1, READS_MAX);
		found += !g_strcmp0(name, "worker-5");
		g_free(cell.text);
		g_free(cell.title);
	}
	/* The damage must both matter and leave enough for the reader to get far. */
	assert_in_range(found, rounds / 10, rounds * 9 / 10);
}

static void test_damaged_memory(void **state)
{
	on_each_version(check_damaged);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_values_are_read_only_as_their_own_types),
		cmocka_unit_test(test_ints_are_found_by_their_hashes),
		cmocka_unit_test(test_a_hint_that_is_out_of_date_does_not_mislead),
		cmocka_unit_test(test_threads_and_cells),
		cmocka_unit_test(test_damaged_memory),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
