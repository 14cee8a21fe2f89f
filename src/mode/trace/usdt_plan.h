/* What can be traced in a process without the shim: by its USDT probes, or by a watchpoint. */
#pragma once

#include "abi/probe_events.h"
#include "process/modules.h"

struct planned_probe {
	int fd; /* borrowed from the module list */
	const char *provider, *name;
	union probe_cookie cookie;
};

struct usdt_plan {
	unsigned int kinds; /* enum trace_kind: the wanted kinds that the plan covers */
	GArray *probes; /* of struct planned_probe */
	u64 watched; /* the address of the garbage collector's flag, or 0 */
	bool is_own; /* the probes are those of transect/probes.h */
	GPtrArray *notes; /* on what the probes cannot show */
};

struct usdt_plan usdt_plan_make(const struct module_list *modules, unsigned int wanted);
void usdt_plan_clear(struct usdt_plan *plan);

typedef struct usdt_plan UsdtPlan;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(UsdtPlan, usdt_plan_clear)
