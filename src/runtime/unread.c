#include "runtime/unread.h"

#include "runtime/runtime.h"

static const struct unread_runtime unrelated[] = {
	{ "Node",
	  "Start it with --perf-basic-prof --interpreted-frames-native-stack.",
	  { "node_module_register" },
	  .writes_perf_map = true,
	  .library = "libnode.so",
	  .symbol_prefix = "node::",
	  .process_name = "node" },
	{ "the JVM",
	  "Start it with -XX:+PreserveFramePointer, and run jcmd PID Compiler.perfmap before the "
	  "capture ends; or add -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit too.",
	  { "JVM_GetInterfaceVersion" },
	  .writes_perf_map = true,
	  .library = "libjvm.so",
	  .process_name = "java" },
	{ ".NET",
	  "Start it with DOTNET_PerfMapEnabled=1 in its environment.",
	  { "coreclr_initialize" },
	  .writes_perf_map = true,
	  .library = "libcoreclr.so" },
	{ "Erlang",
	  "Start it with +JPperf true.",
	  { "enif_make_atom" },
	  .writes_perf_map = true,
	  .library = "beam.smp" },
	{ "PHP",
	  "Use a PHP profiler, such as phpspy or Excimer.",
	  { "execute_ex", "zend_execute" } },
	{ "Perl",
	  "Use a Perl profiler, such as Devel::NYTProf.",
	  { "Perl_runops_standard", "perl_run" } },
	{ "Lua",
	  "Use a Lua profiler.",
	  { "lua_pcallk", "lua_pcall", "lua_resume" },
	  .process_name = "luajit" },
	{ "Tcl", "Use a Tcl profiler.", { "TclNRRunCallbacks" } },
	{ "R", "Use R's own Rprof().", { "Rf_eval" } },
	{ 0 },
};

typedef bool matcher(const struct unread_runtime *runtime, const void *context);

static const struct unread_runtime *find_in(const struct unread_runtime *table, matcher *matches,
					    const void *context)
{
	for (; table && table->name; table++)
		if (matches(table, context))
			return table;
	return NULL;
}

static const struct unread_runtime *find(matcher *matches, const void *context)
{
	const struct unread_runtime *found = find_in(unrelated, matches, context);

	for (const struct runtime_type *const *type = runtime_types; *type && !found; type++)
		found = find_in((*type)->other_implementations, matches, context);
	return found;
}

static bool is_exported_by(const struct unread_runtime *runtime, const void *binary)
{
	struct symbol symbol;

	for (size_t index = 0; index < UNREAD_FUNCTIONS_MAX && runtime->functions[index]; index++)
		if (binary_find_symbol(binary, SHT_DYNSYM, runtime->functions[index], &symbol))
			return true;
	return false;
}

const struct unread_runtime *unread_runtime_in(const struct binary *binary)
{
	return find(is_exported_by, binary);
}

struct native_name {
	const char *function, *module;
};

static bool owns_frame(const struct unread_runtime *runtime, const void *context)
{
	const struct native_name *name = context;

	for (size_t index = 0; index < UNREAD_FUNCTIONS_MAX && runtime->functions[index]; index++)
		if (g_str_equal(name->function, runtime->functions[index]))
			return true;
	return (runtime->library && name->module &&
		g_str_has_prefix(name->module, runtime->library)) ||
	       (runtime->symbol_prefix && g_str_has_prefix(name->function, runtime->symbol_prefix));
}

const struct unread_runtime *unread_runtime_of_frame(const char *name, const char *module)
{
	return find(owns_frame, &(struct native_name){ name, module });
}

static bool has_process_name(const struct unread_runtime *runtime, const void *name)
{
	return runtime->process_name && !g_strcmp0(runtime->process_name, name);
}

const struct unread_runtime *unread_runtime_of_process(const char *name)
{
	return find(has_process_name, name);
}
