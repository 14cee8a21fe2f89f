/* Recognises a build of CRuby. */
#include "runtime/ruby/ruby.h"

#include <string.h>

#include "runtime/languages.h"

#define TEXT_MAX_BYTES 24
#define HEAP_PAGE_MAX_BYTES (128 << 10)

static const struct hidden_threads many_to_many_threads = {
	"RUBY_MN_THREADS",
	"Ruby runs with M:N threads, which have no kernel thread while they wait, so most waiting "
	"threads and their waiting time are missing",
	"Start it without RUBY_MN_THREADS to see them; CPU profiles are complete either way.",
};

static bool read_text(const struct binary *binary, const char *name, char *text)
{
	struct symbol symbol;

	memset(text, 0, TEXT_MAX_BYTES);
	return binary_find_symbol(binary, SHT_DYNSYM, name, &symbol) &&
	       binary_read(binary, text, MIN(symbol.size, TEXT_MAX_BYTES - 1), symbol.address);
}

static struct runtime *refuse(GError **error, const char *name, const char *reason)
{
	return runtime_refuse(error, name, reason, "Ruby " RUBY_SUPPORTED);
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
		return refuse(error, ruby.runtime.name, "is not a version that transect knows");
	if (read_text(binary, "ruby_patchlevel", patch_level) &&
	    memcmp(patch_level, &(int){ -1 }, sizeof(int)) == 0)
		return refuse(error, ruby.runtime.name, "is a preview, whose layout may differ");
	ruby.process.layout = *layout;
	if (strverscmp(version, "3.3") >= 0)
		ruby.runtime.hidden_threads = &many_to_many_threads;

	const char *unexpected = ruby_inspect(&ruby);

	if (unexpected) {
		g_autofree char *reason = g_strconcat("has unfamiliar code in ", unexpected, NULL);

		return refuse(error, ruby.runtime.name, reason);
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
/* &ruby_current_vm_ptr, which Ruby hides from 3.3. */
static u64 shim_word(const struct runtime_process *process)
{
	return STORED_AS(const struct ruby_process, process->data)->vm;
}

static bool is_sampled_arena(u64 size, bool hooks_objects)
{
	return hooks_objects && size <= HEAP_PAGE_MAX_BYTES;
}

const struct runtime_type ruby_type = {
	.id = RUNTIME_RUBY,
	.language = &ruby_language,
	.recognise = recognise,
	.describe_process = describe_process,
	.read_code = ruby_read_code,
	.frame_line = ruby_frame_line,
	.library_path = ruby_library_path,
	.read_builtins = ruby_read_operators,
	/* Of --yjit-perf and --zjit-perf. */
	.perf_map_prefixes = (const char *const[]){ "[JIT] ", "zjit::", NULL },
	.command = "ruby",
	.read_thread_name = ruby_read_thread_name,
	.names_native_threads = true,
	.shutdown_function = "ruby_sig_finalize",
	.destroy_function = "ruby_vm_destruct",
	.needs_hook_request = true,
	.shim_word = shim_word,
	.list_cautions = ruby_list_cautions,
	.usdt = &ruby_usdt,
	.uprobe_note =
		"Probes see Ruby's object slots only as the pages that they lie in. The shim, "
		"with --objects, samples each.",
	.objects_caution = ruby_overflow_caution,
	.is_sampled_arena = is_sampled_arena,
	.sites = &ruby_sites,
};
