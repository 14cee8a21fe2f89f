/* The descriptor of CRuby: recognises a build, and has its rules for frames and for tracing. */
#include "runtime/ruby/ruby.h"

#include <string.h>

#include "recording/recording.h"
#include "runtime/languages.h"

#define TEXT_MAX_BYTES 24
#define HEAP_PAGE_MAX_BYTES (128 << 10)

static bool read_text(const struct binary *binary, const char *name, char *text)
{
	struct symbol symbol;

	memset(text, 0, TEXT_MAX_BYTES);
	return binary_find_symbol(binary, SHT_DYNSYM, name, &symbol) &&
	       binary_read(binary, text, MIN(symbol.size, TEXT_MAX_BYTES - 1), symbol.address);
}

static struct runtime *recognise(const struct binary *binary, GError **error)
{
	struct ruby ruby = { .runtime = { .type = &ruby_type, .binary = binary } };
	char version[TEXT_MAX_BYTES], engine[TEXT_MAX_BYTES], patch_level[TEXT_MAX_BYTES];
	struct symbol accessor;

	/* An executable may hold a copy of the library's variables, but not of its functions. */
	if (!binary_find_symbol(binary, SHT_DYNSYM, "rb_thread_current", &accessor) ||
	    !read_text(binary, "ruby_version", version) ||
	    !read_text(binary, "ruby_engine", engine) || !g_str_equal(engine, "ruby"))
		return NULL;
	g_snprintf(ruby.runtime.name, sizeof(ruby.runtime.name), "Ruby %s", version);

	const struct ruby_layout *layout = ruby_layout_find(version);

	if (!layout)
		return runtime_refuse(&ruby.runtime, "is not a version that transect knows", error);
	if (read_text(binary, "ruby_patchlevel", patch_level) &&
	    memcmp(patch_level, &(int){ -1 }, sizeof(int)) == 0)
		return runtime_refuse(&ruby.runtime, "is a preview, whose layout may differ",
				      error);
	ruby.process.layout = *layout;

	const char *unexpected = ruby_inspect(&ruby);

	if (unexpected) {
		g_autofree char *reason = g_strconcat("has unfamiliar code in ", unexpected, NULL);

		return runtime_refuse(&ruby.runtime, reason, error);
	}
	return g_memdup2(&ruby, sizeof(ruby));
}

static void describe_process(const struct runtime *runtime, u64 bias,
			     const struct loaded_binary *executable, struct runtime_process *result)
{
	struct ruby_process *process = STORED_AS(struct ruby_process, result->data);

	*process = ((const struct ruby *)runtime)->process;
	process->vm =
		runtime_variable(runtime, executable, "ruby_current_vm_ptr", bias + process->vm);
	process->symbols += bias;
	process->context.got += bias;
}

/* ".../gems/rack-3.0.8/lib/rack.rb" keeps its gem; ".../ruby/3.1.0/set.rb" is just "set.rb". */
static const char *library_path(const char *path)
{
	static const char *const roots[] = { "/lib/ruby/3.", "/lib/ruby/4.", "/vendor_ruby", NULL };
	const char *gem = g_strrstr(path, "/gems/");

	/* Require a version or Bundler's commit: an application may have a gems folder too. */
	if (gem && g_regex_match_simple("^/gems/[^/]+-([0-9]+[.][^/]*|[0-9a-f]{12})/", gem,
					G_REGEX_RAW, 0))
		return gem + strlen("/gems/");
	return runtime_path_below(path, roots);
}

/* &ruby_current_vm_ptr, which Ruby hides from 3.3. */
static u64 shim_word(const struct runtime_process *process)
{
	return STORED_AS(const struct ruby_process, process->data)->vm;
}

static bool is_sampled_arena(u64 size, bool hooks_objects)
{
	return hooks_objects && size <= HEAP_PAGE_MAX_BYTES;
}

/* Built-in methods are not sites, whether written in C or in a file such as <internal:array>. */
static bool is_site(const struct frame *frame)
{
	/* A method in C has no line, unlike one whose file could not be read. */
	return frame->file ? !g_str_has_suffix(frame->file, ">") : frame->line != 0;
}

/* "block in Cart#total" is part of Cart#total. */
static const char *method_of(const struct frame *frame)
{
	static const char *const parts[] = { "block ", "rescue in ", "ensure in " };
	const char *name = frame->name;

	for (size_t index = 0; index < G_N_ELEMENTS(parts); index++)
		if (g_str_has_prefix(name, parts[index]) && strstr(name, " in "))
			return g_strrstr(name, " in ") + strlen(" in ");
	return name;
}

static char *class_being_made(const struct frame *frame, const struct frame *const called[2],
			      const char *receiver)
{
	/* "__init__" and "__new__" are only conventions. */
	static const char *const initialisers[] = { "initialize", "__init__", "__new__", NULL };
	static const char *const makers[] = { "new", NULL };
	char *class = runtime_class_in(method_of(frame), initialisers);

	if (class || !called[0])
		return class;

	g_autofree char *maker = runtime_class_in(called[0]->name, makers);

	/* Ruby 4.0 calls `initialize` with no frame for `new`. */
	if (!maker)
		return runtime_class_in(called[0]->name, initialisers);
	if (!called[1] && *receiver)
		return g_strdup(receiver);
	if (called[1] && g_str_equal(maker, "Class"))
		class = runtime_class_in(called[1]->name, initialisers);
	return class ?: g_steal_pointer(&maker);
}

static const struct site_rules sites = { .is_site = is_site,
					 .method_of = method_of,
					 .class_being_made = class_being_made };

enum warning {
	WARNING_LASTING,
	WARNING_RECOMPILING,
	WARNING_OVERFLOW,
};

#define LASTING_COST "up to about 2 times slower, or 11 times with YJIT"

/* `trace --objects` and `alloc --objects` have the same hook. */
static const char overflow_caution[] =
	"up to Ruby 3.4, a hook for objects hangs a process whose machine stack overflows while it "
	"allocates\nThe hook comes off near a stack's end, unless that is reached with no "
	"allocation in the 32 KiB before.";

static const char lasting_when_injected[] =
	"tracing all of a Ruby process's code slows it for good: " LASTING_COST ", after the "
	"trace too\nRestart the worker afterwards. With --only, and no --c-methods, other code "
	"keeps its speed and nothing lasts.";

static const char lasting_when_launched[] =
	"a global hook slows all of Ruby's code until it exits, and keeps YJIT from compiling it\n"
	"With --only and --no-c-methods, other code keeps its speed.";

static const char recompiling[] =
	"setting these hooks makes YJIT compile again, and pauses a large Ruby process for tenths "
	"of a second, or seconds if much code is chosen\nWith --only, both happen at the end too. "
	"Nothing lasts.";

static void note_blind_spots(const struct hook_request *request, struct hook_cautions *cautions)
{
	if (request->counted & (TRACE_CALLS | TRACE_FLOW))
		cautions->notes[0] =
			"With --only, Ruby's built-in methods are not counted, and their "
			"time is their caller's own. --c-methods counts them.";
	cautions->notes[1] =
		"With --only, Ruby code is missed if the handler of another TracePoint "
		"loads it. So may be a method that is chosen by its class, if a def "
		"outside that class adds it during the trace.";
}

/* What the hooks of `trace` cost. */
static void list_cautions(const struct hook_request *request, struct hook_cautions *cautions)
{
	if (!g_str_has_prefix(request->build, "Ruby "))
		return;

	bool hooks_code = request->hooked & TRACE_STACK_KINDS;
	/* Including methods written in C takes a global hook. */
	bool is_targeted = hooks_code && request->has_only && !(request->hooked & TRACE_C_METHODS);
	/* Any thread hook invalidates JIT code in 3.1; in 3.2, the one that guards --gc does. */
	bool recompiles =
		is_targeted || request->hooked & TRACE_IMPORTS ||
		g_str_has_prefix(request->build, "Ruby 3.1.") ||
		(g_str_has_prefix(request->build, "Ruby 3.2.") && request->hooked & TRACE_GC);

	if (hooks_code && !is_targeted)
		cautions->warnings[WARNING_LASTING] =
			request->is_injected ? lasting_when_injected : lasting_when_launched;
	else if (recompiles && request->is_injected)
		cautions->warnings[WARNING_RECOMPILING] = recompiling;
	if (hooks_code && !is_targeted && request->is_injected)
		cautions->final_note = "A Ruby process that is still running stays " LASTING_COST
				       ". Restart the worker to undo that.";
	if (request->hooked & TRACE_OBJECTS && g_str_has_prefix(request->build, "Ruby 3."))
		cautions->warnings[WARNING_OVERFLOW] = overflow_caution;
	if (is_targeted)
		note_blind_spots(request, cautions);
}

/* There are probes for methods too, but they are silent without a TracePoint. */
static const struct usdt_group groups[] = {
	{ TRACE_GC,
	  { { "gc__mark__begin", PROBE_MARKING, .takes_stack = true },
	    { "gc__mark__end", PROBE_PHASE_END },
	    { "gc__sweep__begin", PROBE_SWEEPING },
	    { "gc__sweep__end", PROBE_PHASE_END } },
	  "Ruby's own probes tell neither a collection's generation nor what it freed, and leave "
	  "out the later steps of incremental marking. --inject tells all." },
	{ TRACE_OBJECTS, { { "object__create", PROBE_CREATED_AT, 2, true } } },
	{ 0 },
};

static const struct usdt_signature signatures[] = {
	{ "method__entry method__return cmethod__entry cmethod__return",
	  "char *class, char *method, char *file, int line" },
	{ "object__create raise", "char *class, char *file, int line" },
	{ "array__create hash__create string__create", "long size, char *file, int line" },
	{ "require__entry require__return load__entry load__return find__require__entry "
	  "find__require__return",
	  "char *name, char *file, int line" },
	{ 0 },
};

static const struct usdt_provider usdt = {
	.name = "ruby",
	.groups = groups,
	.signatures = signatures,
	.shm_notes = NOTE_NO_FREES,
};

const struct runtime_type ruby_type = {
	.id = RUNTIME_RUBY,
	.language = &ruby_language,
	.supported = "Ruby " RUBY_SUPPORTED,
	.recognise = recognise,
	.describe_process = describe_process,
	.read_code = ruby_read_code,
	.frame_line = ruby_frame_line,
	.library_path = library_path,
	/* Of --yjit-perf and --zjit-perf. */
	.perf_map_prefixes = (const char *const[]){ "[JIT] ", "zjit::", NULL },
	.shutdown_function = "ruby_sig_finalize",
	.destroy_function = "ruby_vm_destruct",
	.needs_hook_request = true,
	.shim_word = shim_word,
	.list_cautions = list_cautions,
	.usdt = &usdt,
	.uprobe_note =
		"Probes see Ruby's object slots only as the pages that they lie in. The shim, "
		"with --objects, samples each.",
	.objects_caution = overflow_caution,
	.is_sampled_arena = is_sampled_arena,
	.sites = &sites,
};
