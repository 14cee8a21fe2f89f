/* The descriptor of CPython: recognises a build, and interprets its frames, GC state and probes. */
#include "runtime/python/python.h"

#include <stdlib.h>
#include <string.h>

#include "abi/probe_events.h"
#include "base/process_memory.h"
#include "elf/decode.h"
#include "recording/recording.h"
#include "runtime/languages.h"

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

static struct runtime *recognise(const struct binary *binary, GError **error)
{
	struct build build = { .binary = binary, .table = SHT_DYNSYM };
	struct python python = { .runtime = { &python_type, binary, "this CPython" } };
	GElf_Shdr section;

	if (!find(&build, "Py_GetVersion").name) {
		/* A program that embeds the interpreter need not export it. */
		if (!binary_section(binary, ".PyRuntime", &section))
			return NULL;
		build.table = SHT_SYMTAB;
	}
	if (!read_version(&build))
		return runtime_refuse(&python.runtime, "does not tell its version", error);
	build.free_threaded = is_free_threaded(&build);
	g_snprintf(python.runtime.name, sizeof(python.runtime.name), "CPython %d.%d.%d%s",
		   build.major, build.minor, build.micro,
		   build.free_threaded ? " (free-threaded)" : "");
	python.version = python_version_find(build.major, build.minor, build.free_threaded);
	if (!python.version)
		return runtime_refuse(&python.runtime, "is not a version that transect knows",
				      error);
	if (!build.released)
		return runtime_refuse(&python.runtime,
				      "is an alpha or beta, whose layout may differ", error);
	if (!fits_layout(&build, &python.version->layout))
		return runtime_refuse(&python.runtime, "was built with an unusual object layout",
				      error);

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

static const char *library_path(const char *path)
{
	static const char *const roots[] = { "/lib/python3.", "/lib64/python3.", "/site-packages",
					     "/dist-packages", NULL };

	return runtime_path_below(path, roots);
}

static bool is_sampled_arena(u64 size, bool hooks_objects)
{
	return size % ARENA_GRAIN_BYTES == 0;
}

/* CPython's struct gc_generation_stats. */
struct statistics {
	u64 collections, collected, uncollectable;
};

/* From 3.15, a generation has a ring of recent collections with running totals, then an index. */
struct recent_statistics {
	u64 times[2];
	struct statistics sums;
	u64 rest[3];
};

static const size_t recent_counts[RUNTIME_GENERATIONS] = { 11, 3, 3 };

/* These read the GC's state from outside the process, for a watchpoint on gc.collecting. */
static u64 collection_flag(const struct runtime *runtime, const struct runtime_process *process,
			   pid_t pid)
{
	const struct python_version *version = ((const struct python *)runtime)->version;
	const struct python_process *own = STORED_AS(const struct python_process, process->data);
	u64 main = 0;

	/* _PyRuntime.interpreters.main follows interpreters.head. */
	memory_read(pid, &main, sizeof(main),
		    own->runtime + version->layout.runtime.interpreters + sizeof(main));
	return main ? main + version->tracing.collecting : 0;
}

static struct collection_sums sums_of(const struct statistics *statistics)
{
	return (struct collection_sums){ statistics->collections, statistics->collected };
}

static void read_collections(const struct runtime *runtime, const void *watched,
			     struct collection_sums sums[RUNTIME_GENERATIONS])
{
	const struct python_tracing *offsets = &((const struct python *)runtime)->version->tracing;
	const char *far = (const char *)watched + PROBE_NEAR_BYTES;
	struct statistics plain[RUNTIME_GENERATIONS];

	G_STATIC_ASSERT(sizeof(plain) == PROBE_NEAR_BYTES);
	memcpy(plain, watched, sizeof(plain));
	for (size_t generation = 0; generation < RUNTIME_GENERATIONS;
	     generation++, far += sizeof(u64)) {
		sums[generation] = offsets->gc_statistics ? sums_of(&plain[generation])
							  : (struct collection_sums){ 0 };
		for (size_t index = 0; !offsets->gc_statistics && index < recent_counts[generation];
		     index++) {
			struct recent_statistics recent;

			memcpy(&recent, far, sizeof(recent));
			far += sizeof(recent);
			if (recent.sums.collections > sums[generation].collections)
				sums[generation] = sums_of(&recent.sums);
		}
	}
}

/* Whether the frame is this method of threading.Thread. Before 3.11, names lack the class. */
static bool is_threading(const struct frame *frame, const char *method)
{
	const char *name = g_str_has_prefix(frame->name, "Thread.")
				   ? frame->name + strlen("Thread.")
				   : frame->name;

	return !g_strcmp0(frame->file, "threading.py") && g_str_equal(name, method);
}

/* A Thread's target, or the run() of a subclass that overrides it. */
static const char *thread_entry(const struct frame *const *scripts, size_t count)
{
	if (!is_threading(scripts[0], "_bootstrap"))
		return scripts[0]->name;
	if (count < 3 || !is_threading(scripts[1], "_bootstrap_inner"))
		return NULL;
	if (is_threading(scripts[2], "run"))
		return count > 3 && g_strcmp0(scripts[3]->file, "threading.py") ? scripts[3]->name
										: NULL;
	return g_str_equal(scripts[2]->name, "run") || g_str_has_suffix(scripts[2]->name, ".run")
		       ? scripts[2]->name
		       : NULL;
}

/* Python 3.12 inlines comprehensions (PEP 709), so we attribute them to their function in all. */
static bool is_site(const struct frame *frame)
{
	return !g_str_has_suffix(frame->name, "<listcomp>") &&
	       !g_str_has_suffix(frame->name, "<dictcomp>") &&
	       !g_str_has_suffix(frame->name, "<setcomp>");
}

static char *class_being_made(const struct frame *frame, const struct frame *const called[2],
			      const char *receiver)
{
	/* "initialize" is only a convention. */
	static const char *const initialisers[] = { "__init__", "__new__", "initialize", NULL };
	/* The first local is not always `self`: it may be `cls`, `*args` or a closure cell. */
	static const char *const holders[] = { "type", "tuple", "cell", NULL };
	char *class = runtime_class_in(frame->name, initialisers);

	/* Before 3.11 a function's name has no class in it, and a dataclass's never has. */
	if (!class || (*class && !g_str_has_suffix(class, "<locals>")))
		return class;
	g_free(class);
	/* Within a comprehension, the first local is the comprehension's own. */
	if (called[0] || g_strv_contains(holders, receiver) ||
	    g_str_has_suffix(frame->name, "__new__"))
		return g_strdup("");
	return g_strdup(receiver);
}

static const struct site_rules sites = { .is_site = is_site, .class_being_made = class_being_made };

static void list_cautions(const struct hook_request *request, struct hook_cautions *cautions)
{
	if (request->hooked & TRACE_STACK_KINDS && g_str_has_prefix(request->build, "CPython 3.15"))
		cautions->warnings[0] =
			"while calls or lines are hooked, CPython 3.15 crashes in place of raising "
			"MemoryError if memory runs out at a function's first call\n"
			"It does so under cProfile too. transect profile has no such risk.";
}

static const struct usdt_group groups[] = {
	/* In 3.11, function__entry fires only while `line` is attached. */
	{ TRACE_STACK_KINDS,
	  { USDT_ENTRY_AND_RETURN, USDT_PLACE("line", PROBE_LINE) },
	  "Python's own probes give bare names and no functions in C, tell a generator's "
	  "resumptions apart by line, and add microseconds to each line. --inject is better at all "
	  "four." },
	{ TRACE_GC, { USDT_COLLECTIONS } },
	{ TRACE_IMPORTS, { USDT_IMPORTS } },
	{ 0 },
};

static const struct usdt_signature signatures[] = {
	{ "audit", "char *event, void *arguments" },
	{ 0 },
};

static const struct usdt_provider usdt = { .name = "python",
					   .groups = groups,
					   .signatures = signatures };

const struct runtime_type python_type = {
	.id = RUNTIME_PYTHON,
	.language = &python_language,
	.supported = "CPython " PYTHON_SUPPORTED,
	.recognise = recognise,
	.describe_process = describe_process,
	.read_code = python_read_code,
	.frame_line = python_frame_line,
	.library_path = library_path,
	.find_functions = find_functions,
	.thread_entry = thread_entry,
	/* The trampolines of -X perf. */
	.perf_map_prefixes = (const char *const[]){ "py::", NULL },
	.collection_flag = collection_flag,
	.read_collections = read_collections,
	.list_cautions = list_cautions,
	.usdt = &usdt,
	.uprobe_note = "Probes see Python's small objects only as the arenas that they lie in. The "
		       "shim, at launch or with --inject, samples each.",
	.is_sampled_arena = is_sampled_arena,
	.sites = &sites,
};
