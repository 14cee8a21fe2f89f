/* The walkers over an image of memory, the decoding of what they describe, and object readers. */
#include "fuzz.h"
#include "image.h"

#include "runtime/python/python.h"
#include "runtime/ruby/ruby.h"
#include "runtime/runtime.h"
#include "walk/port.h"

#define ROWS 8
#define ROW_CODE_BYTES 16
#define LATER_NS 1000000000
#define OBJECT_READS_MAX 256
#define CELL_MAX_BYTES 4096

static u64 image[IMAGE_WORDS];
static struct walk walker;
static struct unwind_row rows[ROWS];
static const struct runtime *decoder;
static struct snapshot *kept;
static GHashTable *codes;

/* How much of the image lies from `address` on. */
static u64 available_at(u64 address)
{
	return address - IMAGE_START < sizeof(image) ? IMAGE_START + sizeof(image) - address : 0;
}

bool walk_read(struct walk *walk, void *to, u32 size, u64 address)
{
	/* The kernel clears what it cannot read, so the whole size must fit either way. */
	memset(to, 0, size);
	return available_at(address) >= MAX(size, 1) &&
	       memcpy(to, (u8 *)image + (address - IMAGE_START), size);
}

int walk_find_row(struct walk *walk, u64 address)
{
	walk->row = rows[address / ROW_CODE_BYTES % ROWS];
	if (available_at(address))
		return ROW_FOUND;
	return address % 2 ? ROW_NOT_LOADED : ROW_NOT_MAPPED;
}

int walk_code_is_known(struct walk *walk, u64 key)
{
	return g_hash_table_contains(codes, GSIZE_TO_POINTER(key));
}

int walk_send_memory(struct walk *walk, u64 address, u64 size)
{
	g_assert_true(size <= (u64)RUBY_LINE_ENTRIES_MAX * RUBY_LINE_ENTRY_BYTES + PAGE_BYTES);
	if (available_at(address))
		snapshot_add(kept, address, (u8 *)image + (address - IMAGE_START),
			     MIN(size, available_at(address)));
	return true;
}

int walk_emit_code(struct walk *walk, u64 key, u64 address)
{
	walk->code.address = address;
	g_hash_table_insert(codes, GSIZE_TO_POINTER(key),
			    decoder->type->read_code(decoder, 0, kept, &walk->code));
	snapshot_clear(kept);
	return true;
}

static void load_image(struct input *input)
{
	memset(image, 0, sizeof(image));
	for (struct image_word word; input_take(input, &word, sizeof(word));)
		image[word.index % IMAGE_WORDS] = word.value;
}

/* Layouts are ours and not the target's, so an input only chooses one. */
static struct runtime *choose_python(struct python_process *process)
{
	static struct python python = { .runtime = { .type = &python_type } };

	python.version = python_version_find(3, 11, false);
	for (int row = 0; row < 2 * 32; row++) {
		const struct python_version *version = python_version_find(3, row / 2, row % 2);

		if (version && !memcmp(&version->layout, &process->layout, sizeof(process->layout)))
			python.version = version;
	}
	process->layout = python.version->layout;
	*(u8 *)&process->knows_attached &= 1;
	return &python.runtime;
}

static struct runtime *choose_ruby(struct ruby_process *process)
{
	static struct ruby ruby = { .runtime = { .type = &ruby_type } };

	ruby.process.layout = *ruby_layout_find("3.1.");
	for (char series[] = "3.0."; series[0] <= '9'; series[0]++) {
		for (series[2] = '0'; series[2] <= '9'; series[2]++) {
			const struct ruby_layout *layout = ruby_layout_find(series);

			if (layout && !memcmp(layout, &process->layout,
					      offsetof(struct ruby_layout, has_3_1_objects)))
				ruby.process.layout = *layout;
		}
	}
	process->layout = ruby.process.layout;
	return &ruby.runtime;
}

static void walk_and_name(u64 time_ns)
{
	const struct script_frame *frames = (const struct script_frame *)walker.sample.words;

	walker.sample.header.time_ns = time_ns;
	walker.hash = walker.sample.script_count = walker.sample.script_end = 0;
	walk_lock(&walker);
	walk_script(&walker);
	walk_receiver(&walker);
	g_assert_true(walker.sample.script_count <= SCRIPT_FRAMES_MAX);
	for (size_t index = 0; index < walker.sample.script_count; index++) {
		const struct script_code *code =
			g_hash_table_lookup(codes, GSIZE_TO_POINTER(frames[index].code));

		if (!code)
			continue;
		g_assert_true(code->type->frame_line(code, &frames[index]) >= -1);
		fuzz_touch(code->name);
		fuzz_touch(runtime_shown_path(code->type->id, code->path, "/app/"));
	}
}

static bool read_image(pid_t tid, void *to, size_t size, uint64_t address)
{
	return walk_read(&walker, to, size, address);
}

static void read_objects(const struct runtime *runtime, const struct image_header *header)
{
	g_autoptr(PageCache) memory = page_cache_new(read_image, OBJECT_READS_MAX);
	struct runtime_hints hints = { 0 };
	struct live_runtime live = { runtime, &header->runtime, memory, &hints };

	/* By its pointer, and then by its id, with the hints of the first time. */
	for (int round = 0; round < 2; round++) {
		struct native_thread thread = { round ? 0 : header->thread_pointer,
						(pid_t)header->futex, !round };
		g_autofree char *name = runtime->type->read_thread_name(&live, &thread);

		fuzz_touch(name);
	}
	if (!runtime->type->read_cell)
		return;

	struct notebook_cell cell =
		runtime->type->read_cell(&live, "/tmp/ipykernel_7/123.py", CELL_MAX_BYTES);

	g_assert_true(strlen(cell.text ?: "") <= CELL_MAX_BYTES);
	g_free(cell.text);
	g_free(cell.title);
}

static void free_code(void *code)
{
	script_code_free(code);
}

void fuzz_script_walk(struct input *input)
{
	struct image_header header;

	input_take(input, &header, sizeof(header));
	load_image(input);
	header.runtime.id = header.runtime.id % 2 ? RUNTIME_PYTHON : RUNTIME_RUBY;

	struct runtime *runtime =
		header.runtime.id == RUNTIME_PYTHON
			? choose_python(STORED_AS(struct python_process, header.runtime.data))
			: choose_ruby(STORED_AS(struct ruby_process, header.runtime.data));

	runtime->binary = runtime->binary ?: binary_open_vdso();
	decoder = runtime;
	kept = snapshot_new();
	codes = g_hash_table_new_full(NULL, NULL, NULL, free_code);
	memset(&walker, 0, sizeof(walker));
	walker.runtime = header.runtime;
	walker.thread_pointer = header.thread_pointer;
	walker.futex = header.futex;
	walker.use_leases = true;
	/* The second walk grants leases, and the third uses them. */
	walk_and_name(1);
	walk_and_name(LATER_NS);
	walk_and_name(LATER_NS + 1);
	read_objects(runtime, &header);
	g_hash_table_unref(codes);
	snapshot_free(kept);
}

/* An input is options, the cursor and the JIT's callers, the rules, and then words of memory. */
void fuzz_native_walk(struct input *input)
{
	u8 options = input_byte(input);

	memset(&walker, 0, sizeof(walker));
	walker.exact_addresses = options & 1;
	walker.cache_rows = options & 2;
	walker.sample.table = 1;
	input_take(input, &walker.sample.cursor, sizeof(walker.sample.cursor));
	input_take(input, &walker.runtime.jit, sizeof(walker.runtime.jit));
	walker.runtime.jit.usual_word %= 8;
	walker.runtime.jit.search_words %= 128;
	if (options & 4)
		walker.other_runtimes[0] = (struct runtime_process){
			.id = 1,
			.jit = { .loops = { walker.runtime.jit.interpreter },
				 .search_words = options >> 3 }
		};
	input_take(input, rows, sizeof(rows));
	load_image(input);
	walk_native(&walker);
	g_assert_true(walker.sample.native_count <= NATIVE_FRAMES_MAX);
	g_assert_true(walker.sample.native_end != WALK_ABSENT);
}
