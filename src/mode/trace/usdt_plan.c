#include "mode/trace/usdt_plan.h"

#include "abi/shared_memory.h"
#include "base/procfs.h"
#include "elf/usdt_notes.h"

#define GROUP_PROBES 4

struct probe_shape {
	const char *name;
	u8 role, strings;
	bool has_number, takes_stack;
	bool is_optional;
};

#define PLACE(name, role, ...)                                                                     \
	{                                                                                          \
		name, role, 2, true, __VA_ARGS__                                                   \
	}
#define ENTRY_AND_RETURN                                                                           \
	PLACE("function__entry", PROBE_ENTRY), PLACE("function__return", PROBE_RETURN)
#define COLLECTIONS                                                                                \
	{ "gc__start", PROBE_GC_START, 0, true, true },                                            \
	{                                                                                          \
		"gc__done", PROBE_GC_DONE, 0, true                                                 \
	}
#define IMPORTS                                                                                    \
	{ "import__find__load__start", PROBE_IMPORT_START, 1 },                                    \
	{                                                                                          \
		"import__find__load__done", PROBE_IMPORT_DONE, 1, true                             \
	}

/* Only probes that really fire. Ruby has some for methods, but they are silent without a
 * TracePoint. */
static const struct group {
	const char *provider;
	unsigned int kinds;
	struct probe_shape probes[GROUP_PROBES];
	const char *note;
} groups[] = {
	{ USDT_OWN_PROVIDER, TRACE_CALLS | TRACE_FLOW, { ENTRY_AND_RETURN } },
	{ USDT_OWN_PROVIDER,
	  TRACE_LINES,
	  { PLACE("line", PROBE_LINE), PLACE("function__entry", PROBE_ENTRY, .is_optional = true),
	    PLACE("function__return", PROBE_RETURN, .is_optional = true) } },
	{ USDT_OWN_PROVIDER, TRACE_GC, { COLLECTIONS } },
	{ USDT_OWN_PROVIDER,
	  TRACE_OBJECTS,
	  { { "instance__new__done", PROBE_CREATED, 2 },
	    { "instance__delete__done", PROBE_DELETED, 2, .is_optional = true } } },
	{ USDT_OWN_PROVIDER, TRACE_IMPORTS, { IMPORTS } },
	/* In 3.11 the first fires only while the last is attached. */
	{ "python",
	  TRACE_STACK_KINDS,
	  { ENTRY_AND_RETURN, PLACE("line", PROBE_LINE) },
	  "Python's own probes give bare names and no functions in C, tell a generator's "
	  "resumptions apart by line, and add microseconds to each line. --inject is better at all "
	  "four." },
	{ "python", TRACE_GC, { COLLECTIONS } },
	{ "python", TRACE_IMPORTS, { IMPORTS } },
	{ "ruby",
	  TRACE_GC,
	  { { "gc__mark__begin", PROBE_MARKING, .takes_stack = true },
	    { "gc__mark__end", PROBE_PHASE_END },
	    { "gc__sweep__begin", PROBE_SWEEPING },
	    { "gc__sweep__end", PROBE_PHASE_END } },
	  "Ruby's own probes tell neither a collection's generation nor what it freed, and leave "
	  "out the later steps of incremental marking. --inject tells all." },
	{ "ruby", TRACE_OBJECTS, { { "object__create", PROBE_RUBY_CREATED, 2, true } } },
};

static bool is_offered(const struct usdt_plan *plan, int fd, const char *name)
{
	for (guint index = 0; index < plan->probes->len; index++) {
		const struct planned_probe *probe =
			&g_array_index(plan->probes, struct planned_probe, index);

		if (probe->fd == fd && g_str_equal(probe->name, name))
			return true;
	}
	return false;
}

static void add_group(struct usdt_plan *plan, const struct group *group, const GArray *present,
		      int fd, pid_t pid)
{
	const struct probe_shape *end = group->probes;

	for (; end < group->probes + GROUP_PROBES && end->name; end++)
		if (!end->is_optional && !static_probes_have(present, group->provider, end->name))
			return;
	for (const struct probe_shape *shape = group->probes; shape < end; shape++)
		if (static_probes_have(present, group->provider, shape->name) &&
		    !is_offered(plan, fd, shape->name))
			g_array_append_vals(plan->probes,
					    &(struct planned_probe){
						    fd,
						    group->provider,
						    shape->name,
						    { { pid, shape->role, shape->strings,
							shape->has_number, shape->takes_stack } } },
					    1);
	plan->kinds |= group->kinds;
	plan->is_own |= g_str_equal(group->provider, USDT_OWN_PROVIDER);
	if (group->note)
		g_ptr_array_add(plan->notes, (char *)group->note);
}

struct usdt_plan usdt_plan_make(const struct module_list *modules, unsigned int wanted)
{
	struct usdt_plan plan = { .probes = g_array_new(false, false, sizeof(struct planned_probe)),
				  .notes = g_ptr_array_new() };
	const struct runtime *runtime = modules->runtime;

	for (guint index = 0; index < modules->files->len; index++) {
		const struct mapped_module *file = modules_at(modules, index);
		g_autoptr(GArray) present = file->binary ? static_probes_list(file->binary) : NULL;

		/* The shim has the interpreters' probes too, but they are silent without its hooks.
		 */
		for (size_t at = 0; present && present->len && at < G_N_ELEMENTS(groups); at++)
			if (groups[at].kinds & wanted &&
			    (file == modules->interpreter ||
			     g_str_equal(groups[at].provider, USDT_OWN_PROVIDER)))
				add_group(&plan, &groups[at], present, file->fd, modules->pid);
	}
	if (wanted & ~plan.kinds & TRACE_GC && runtime && runtime->type->collection_flag)
		plan.watched = runtime->type->collection_flag(runtime, &modules->process,
							      procfs_live_thread(modules->pid));
	plan.kinds = (plan.kinds | (plan.watched ? TRACE_GC : 0)) & wanted;
	return plan;
}

void usdt_plan_clear(struct usdt_plan *plan)
{
	g_array_unref(plan->probes);
	g_ptr_array_unref(plan->notes);
}
