#include "mode/trace/usdt_plan.h"

#include "base/procfs.h"
#include "elf/usdt_notes.h"

static bool is_planned(const struct usdt_plan *plan, int fd, const char *name)
{
	for (guint index = 0; index < plan->probes->len; index++) {
		const struct planned_probe *probe =
			&g_array_index(plan->probes, struct planned_probe, index);

		if (probe->fd == fd && g_str_equal(probe->name, name))
			return true;
	}
	return false;
}

static void add_group(struct usdt_plan *plan, const struct usdt_provider *provider,
		      const struct usdt_group *group, const GArray *present, int fd, pid_t pid)
{
	const struct usdt_shape *end = group->probes;

	for (; end < group->probes + USDT_GROUP_PROBES && end->name; end++)
		if (!end->is_optional && !usdt_notes_have(present, provider->name, end->name))
			return;
	for (const struct usdt_shape *shape = group->probes; shape < end; shape++)
		if (usdt_notes_have(present, provider->name, shape->name) &&
		    !is_planned(plan, fd, shape->name))
			g_array_append_vals(plan->probes,
					    &(struct planned_probe){
						    fd,
						    provider->name,
						    shape->name,
						    { { pid, shape->role, shape->strings,
							shape->has_number, shape->takes_stack } } },
					    1);
	plan->kinds |= group->kinds;
	plan->is_own |= provider == &usdt_own_provider;
	if (group->note)
		g_ptr_array_add(plan->notes, (char *)group->note);
}

static void add_provider(struct usdt_plan *plan, const struct usdt_provider *provider,
			 unsigned int wanted, const GArray *present, int fd, pid_t pid)
{
	for (const struct usdt_group *group = provider->groups; group->kinds; group++)
		if (group->kinds & wanted)
			add_group(plan, provider, group, present, fd, pid);
}

struct usdt_plan usdt_plan_make(const struct module_list *modules, unsigned int wanted)
{
	struct usdt_plan plan = { .probes = g_array_new(false, false, sizeof(struct planned_probe)),
				  .notes = g_ptr_array_new() };
	const struct runtime *runtime = modules->runtime;

	for (guint index = 0; index < modules->files->len; index++) {
		const struct mapped_module *file = modules_at(modules, index);
		g_autoptr(GArray) present = file->binary ? usdt_notes_list(file->binary) : NULL;

		if (!present || !present->len)
			continue;
		add_provider(&plan, &usdt_own_provider, wanted, present, file->fd, modules->pid);
		/* The shim has probes of the same names, which fire only with its hooks. */
		if (runtime && runtime->type->usdt && file == modules->interpreter)
			add_provider(&plan, runtime->type->usdt, wanted, present, file->fd,
				     modules->pid);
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
