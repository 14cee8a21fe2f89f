/* Recognises a build of CPython, and finds what the walker needs in it. */
#include "runtime/python/python.h"

#include <stdlib.h>
#include <string.h>

#include "elf/decode.h"
#include "runtime/languages.h"
#include "runtime/python/builtins/builtins.h"
#include "runtime/unread.h"

#define RELEASE_CANDIDATE 0xc
#define RELEASE_FINAL 0xf
#define VERSION_TEXT_MAX_BYTES 16
#define COLLECT_CALLEES_MAX 16
#define ARENA_GRAIN_BYTES (256 << 10)
/* The trampolines of -X perf push one word. The JIT's frames vary. */
#define JIT_USUAL_WORD 1
#define JIT_SEARCH_WORDS 64

/* The start of _Py_DebugOffsets, with which _PyRuntime begins from 3.13. */
struct debug_offsets {
	char cookie[8];
	u64 version;
	u64 free_threaded;
};

struct build {
	const struct binary *binary;
	u32 table; /* the symbol table that has the interpreter's names */
	int major, minor, micro;
	bool released; /* layouts change up to the first release candidate */
	bool free_threaded;
};

static struct symbol find(const struct build *build, const char *name)
{
	struct symbol symbol = { 0 };

	binary_find_symbol(build->binary, build->table, name, &symbol);
	return symbol;
}

/* "3.9.18", "3.10.0rc1" */
static bool parse_version(struct build *build, const char *text)
{
	int *const parts[] = { &build->major, &build->minor, &build->micro };
	char *end = NULL;

	for (size_t index = 0; index < G_N_ELEMENTS(parts); index++, text = end + 1) {
		if (!g_ascii_isdigit(*text) || (index && *end != '.'))
			return false;
		*parts[index] = (int)MIN(strtoul(text, &end, 10), G_MAXUINT8);
	}
	build->released = *end != 'a' && *end != 'b';
	return true;
}

static bool read_version(struct build *build)
{
	struct symbol constant = find(build, "Py_Version");
	u32 hex;

	if (constant.name && binary_read(build->binary, &hex, sizeof(hex), constant.address)) {
		build->major = (u8)(hex >> 24);
		build->minor = (u8)(hex >> 16);
		build->micro = (u8)(hex >> 8);
		build->released =
			(u8)hex >> 4 == RELEASE_FINAL || (u8)hex >> 4 == RELEASE_CANDIDATE;
		return true;
	}

	/* Before 3.11 there is only the text that Py_GetVersion() formats. */
	struct symbol function = find(build, "Py_GetVersion");
	g_autoptr(GArray) addresses = decode_addresses(build->binary, &function);

	for (guint index = 0; index < addresses->len; index++) {
		char text[VERSION_TEXT_MAX_BYTES + 1] = "";

		if (binary_read(build->binary, text, VERSION_TEXT_MAX_BYTES,
				g_array_index(addresses, u64, index)) &&
		    parse_version(build, text))
			return true;
	}
	return false;
}

static bool is_free_threaded(const struct build *build)
{
	struct debug_offsets offsets;

	return binary_read(build->binary, &offsets, sizeof(offsets),
			   find(build, "_PyRuntime").address) &&
	       memcmp(offsets.cookie, "xdebugpy", sizeof(offsets.cookie)) == 0 &&
	       offsets.free_threaded;
}

/* A build with larger object headers, or a patched one, has code objects of another size. */
static bool fits_layout(const struct build *build, const struct python_layout *layout)
{
	struct symbol code_type = find(build, "PyCode_Type");
	u64 size;

	return code_type.name && find(build, "_PyRuntime").name &&
	       binary_read(build->binary, &size, sizeof(size),
			   code_type.address + layout->object.type_size) &&
	       size == layout->code.size;
}

static void choose_thread_lookup(const struct build *build, struct python_process *process)
{
	struct symbol accessor = find(build, "PyGILState_GetThisThreadState");
	bool glibc = binary_needs(build->binary, "libc.so.6");

	if (process->layout.runtime.thread_key)
		process->thread_lookup = glibc ? PYTHON_THREAD_BY_KEY : PYTHON_THREAD_BY_LIST;
	else if (decode_tls_variable(build->binary, &accessor, &process->thread_state) &&
		 (glibc || process->thread_state.model != TLS_GOT_PAIR))
		process->thread_lookup = PYTHON_THREAD_BY_TLS;
	else
		process->thread_lookup = PYTHON_THREAD_BY_LIST;
}

static void find_lock(const struct build *build, struct python_process *process)
{
	struct symbol accessor = find(build, "_PyThreadState_GetCurrent");

	if (build->free_threaded)
		return;
	process->runtime_bytes = find(build, "_PyRuntime").size;
	process->knows_attached = decode_tls_variable(build->binary, &accessor, &process->attached);
}

static struct runtime *refuse(GError **error, const char *name, const char *reason)
{
	return runtime_refuse(error, name, reason, "CPython " PYTHON_SUPPORTED);
}

static struct runtime *recognise(const struct binary *binary, GError **error)
{
	struct build build = { .binary = binary, .table = SHT_DYNSYM };
	struct python python = { .runtime = { .type = &python_type, .binary = binary } };
	GElf_Shdr section;

	if (!find(&build, "Py_GetVersion").name) {
		/* A program that embeds the interpreter need not export it. */
		if (!binary_section(binary, ".PyRuntime", &section))
			return NULL;
		build.table = SHT_SYMTAB;
	}
	if (!read_version(&build))
		return refuse(error, "this CPython", "does not tell its version");
	build.free_threaded = is_free_threaded(&build);
	g_snprintf(python.runtime.name, sizeof(python.runtime.name), "CPython %d.%d.%d%s",
		   build.major, build.minor, build.micro,
		   build.free_threaded ? " (free-threaded)" : "");
	python.version = python_version_find(build.major, build.minor, build.free_threaded);
	if (!python.version)
		return refuse(error, python.runtime.name, "is not a version that transect knows");
	if (!build.released)
		return refuse(error, python.runtime.name,
			      "is an alpha or beta, whose layout may differ");
	if (!fits_layout(&build, &python.version->layout))
		return refuse(error, python.runtime.name,
			      "was built with an unusual object layout");

	struct symbol loop = find(&build, "_PyEval_EvalFrameDefault");

	runtime_add_function(&python.runtime, &loop, ROLE_LOOP_ENTRY);
	python.collect = find(&build, "PyGC_Collect");
	python.runtime.jit_usual_word = JIT_USUAL_WORD;
	python.runtime.jit_search_words = JIT_SEARCH_WORDS;
	python.process.layout = python.version->layout;
	python.process.runtime = find(&build, "_PyRuntime").address;
	python.process.code_type = find(&build, "PyCode_Type").address;
	choose_thread_lookup(&build, &python.process);
	find_lock(&build, &python.process);
	return g_memdup2(&python, sizeof(python));
}

/* Among PyGC_Collect()'s callees, the collector sets gc.collecting with a compare-and-exchange. */
static struct symbol find_collector_by_caller(const struct python *python)
{
	const struct binary *binary = python->runtime.binary;
	g_autoptr(GArray) callees = decode_callees(binary, &python->collect);

	for (guint index = 0; index < MIN(callees->len, COLLECT_CALLEES_MAX); index++) {
		const struct symbol *callee = &g_array_index(callees, struct symbol, index);

		if (decode_has_compare_exchange(binary, callee))
			return *callee;
	}
	return (struct symbol){ 0 };
}

/*
 * The collector is not exported, but it is the only function that uses this string. The incremental
 * collector of 3.14.0 to 3.14.4 lacks the string.
 */
static void find_functions(struct runtime *runtime)
{
	const struct python *python = (const struct python *)runtime;
	struct symbol collector = decode_user_of(runtime->binary, "in garbage collection");

	/* Without a GIL, any function that counts references has a compare-and-exchange. */
	if (!collector.address && !python->version->free_threaded)
		collector = find_collector_by_caller(python);
	if (!collector.address)
		runtime->caveat = "has unfamiliar code in its collector, so [gc] is not marked";
	runtime_add_function(runtime, &collector, ROLE_COLLECTOR);
}

static void describe_process(const struct runtime *runtime, u64 bias,
			     const struct loaded_binary *executable, struct runtime_process *result)
{
	struct python_process *process = STORED_AS(struct python_process, result->data);

	*process = ((const struct python *)runtime)->process;
	process->runtime =
		runtime_variable(runtime, executable, "_PyRuntime", bias + process->runtime);
	process->code_type =
		runtime_variable(runtime, executable, "PyCode_Type", bias + process->code_type);
	process->thread_state.got += bias;
	process->attached.got += bias;
	result->initialised = process->runtime + process->layout.runtime.initialised;
}

static bool is_sampled_arena(u64 size, bool hooks_objects)
{
	return size % ARENA_GRAIN_BYTES == 0;
}

static const struct unread_runtime other_implementations[] = {
	{ "PyPy",
	  "Run the program with CPython, or use vmprof.",
	  { "pypy_main_startup" },
	  .library = "libpypy" },
	{ 0 },
};

const struct runtime_type python_type = {
	.id = RUNTIME_PYTHON,
	.language = &python_language,
	.recognise = recognise,
	.describe_process = describe_process,
	.read_code = python_read_code,
	.frame_line = python_frame_line,
	.library_path = python_library_path,
	.find_functions = find_functions,
	.read_builtins = python_read_builtins,
	.read_callee = python_read_callee,
	.thread_entry = python_thread_entry,
	.read_thread_name = python_read_thread_name,
	.is_cell = python_is_cell,
	.read_cell = python_read_cell,
	/* The trampolines of -X perf. */
	.perf_map_prefixes = (const char *const[]){ "py::", NULL },
	.command = "python3",
	.environment_file = "../pyvenv.cfg",
	.other_implementations = other_implementations,
	.collection_flag = python_collection_flag,
	.read_collections = python_read_collections,
	.list_cautions = python_list_cautions,
	.usdt = &python_usdt,
	.uprobe_note = "Probes see Python's small objects only as the arenas that they lie in. The "
		       "shim, at launch or with --inject, samples each.",
	.is_sampled_arena = is_sampled_arena,
	.sites = &python_sites,
};
