/* Keeps the counters of a process that has no shim, from its USDT and watchpoint events. */
#pragma once

#include "backend/backend.h"
#include "mode/trace/counters_reader.h"
#include "mode/trace/usdt_plan.h"

struct usdt_consumer;

/* Attaches the plan's probes, or returns NULL. Takes `modules` in either case. */
struct usdt_consumer *usdt_consumer_new(struct trace_context *trace_context,
					struct backend_probes probes, struct module_list *modules,
					const struct usdt_plan *plan, GError **error);
void usdt_consumer_free(struct usdt_consumer *consumer);

struct counters_reader *usdt_consumer_reader(struct usdt_consumer *consumer);
void usdt_consumer_take(struct usdt_consumer *consumer, const struct probe_record *record,
			size_t size, uint32_t stack);
