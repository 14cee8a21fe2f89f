#include "mode/trace/usdt_consumer.h"

#include <errno.h>
#include <sys/mman.h>

#include "counters/calls.h"

struct usdt_consumer {
	struct module_list *modules;
	struct shim_settings settings;
	struct counters counters;
	struct counters_reader *reader;
	/* A process has one garbage collection at a time. */
	struct collection_row collection;
	bool has_collection;
	u64 phase_start_ns; /* 0 between phases */
	struct collection_sums sums[RUNTIME_GENERATIONS]; /* from before the collection */
};

struct usdt_event {
	struct counters_thread *thread;
	u64 time_ns;
	const char *first, *second;
	s64 number;
	uint32_t stack;
};

static bool attach(struct backend_probes probes, pid_t pid, const struct usdt_plan *plan,
		   GError **error)
{
	for (guint index = 0; index < plan->probes->len; index++) {
		const struct planned_probe *probe =
			&g_array_index(plan->probes, struct planned_probe, index);

		if (probes.ops->attach_usdt(probes.state, probe->fd, probe->provider, probe->name,
					    probe->cookie))
			continue;
		g_set_error(error, G_FILE_ERROR, g_file_error_from_errno(errno),
			    "cannot attach to %s:%s in process %d: %s\n"
			    "The kernel needs CONFIG_UPROBE_EVENTS. --inject needs no probes.",
			    probe->provider, probe->name, pid, g_strerror(errno));
		return false;
	}
	if (!plan->watched || probes.ops->attach_watchpoint(probes.state, pid, plan->watched))
		return true;
	g_set_error(error, G_FILE_ERROR, g_file_error_from_errno(errno),
		    "cannot set a watchpoint in process %d: %s\nA thread can have four. --inject "
		    "needs none.",
		    pid, g_strerror(errno));
	return false;
}

struct usdt_consumer *usdt_consumer_new(struct trace_context *trace_context,
					struct backend_probes probes, struct module_list *modules,
					const struct usdt_plan *plan, GError **error)
{
	if (!attach(probes, modules->pid, plan, error)) {
		probes.ops->detach(probes.state, modules->pid);
		modules_free(modules);
		return NULL;
	}

	struct usdt_consumer *consumer = g_new0(struct usdt_consumer, 1);
	struct shared_memory *shm = mmap(NULL, sizeof(*shm), PROT_READ | PROT_WRITE,
					 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (shm == MAP_FAILED)
		g_error("no memory for a process's counts");
	consumer->modules = modules;
	consumer->settings = shim_config_for(trace_context->options, modules->pid, false);
	counters_init(&consumer->counters, shm, &consumer->settings);
	shm->state = SHM_HOOKED;
	if (modules->runtime && !plan->is_own) {
		const struct runtime_type *type = modules->runtime->type;

		shm->runtime = type->id;
		g_strlcpy(shm->runtime_name, modules->runtime->name, sizeof(shm->runtime_name));
		shm->notes = type->usdt ? type->usdt->shm_notes : 0;
	}
	for (guint index = 0; index < plan->notes->len; index++)
		recording_add_note(trace_context->recording, plan->notes->pdata[index]);
	consumer->reader = counters_reader_new(trace_context, shm, modules->pid, modules->pid);
	return consumer;
}

void usdt_consumer_free(struct usdt_consumer *consumer)
{
	counters_reader_free(consumer->reader);
	counters_clear(&consumer->counters);
	munmap(consumer->counters.shm, sizeof(struct shared_memory));
	modules_free(consumer->modules);
	g_free(consumer);
}

struct counters_reader *usdt_consumer_reader(struct usdt_consumer *consumer)
{
	return consumer->reader;
}

static void take_call_or_line(struct counters *counters, enum probe_role role,
			      const struct usdt_event *event)
{
	/* A return has another line than its entry, so the line is not part of the symbol. */
	u32 function =
		counters_symbol(counters, &(struct symbol_names){ SYMBOL_FUNCTION, 0, event->second,
								  event->first });
	u64 token = (function + 1ULL) << 1;
	u32 line = CLAMP(event->number, 0, G_MAXINT32);

	if (!counters_symbol_at(counters, function)->chosen)
		return;
	if (role == PROBE_ENTRY) {
		counters_enter(event->thread, counters_place(counters, function, line), token, true,
			       event->time_ns);
	} else if (role == PROBE_RETURN) {
		counters_leave(event->thread, token, event->time_ns);
	} else if (counters->settings->counted & TRACE_LINES) {
		if (!counters_return_to(event->thread, token, event->time_ns))
			counters_enter(event->thread, function, token, false, event->time_ns);
		if (counters_top(event->thread))
			counters_line(event->thread, function, line, event->time_ns);
	}
}

static void take_object(struct counters *counters, enum probe_role role,
			const struct usdt_event *event)
{
	u32 class =
		counters_symbol(counters, &(struct symbol_names){ SYMBOL_CLASS, 0, event->first });
	u32 place = role != PROBE_CREATED_AT
			    ? 0
			    : counters_symbol(counters, &(struct symbol_names){
								SYMBOL_FUNCTION,
								CLAMP(event->number, 0, G_MAXINT32),
								NULL, event->second });
	u32 site = counters_site(counters, class, place);

	if (role == PROBE_DELETED)
		counters->shm->sites[site].freed++;
	else
		counters_create(counters, site, 0);
}

static void take_import(struct counters *counters, enum probe_role role,
			const struct usdt_event *event)
{
	u32 module =
		counters_symbol(counters, &(struct symbol_names){ SYMBOL_MODULE, 0, event->first });

	counters_report(counters,
			&(struct shm_event){
				event->time_ns, 0, event->number ? IMPORT_LOADED : IMPORT_FAILED,
				module, event->thread->tid,
				.type = role == PROBE_IMPORT_START ? EVENT_IMPORT_BEGIN
								   : EVENT_IMPORT_END });
}

/* A stack that BPF walked has not been through the counters, which ask for the other sources. */
static void want_own_sources(const struct counters_reader *reader, uint32_t stack)
{
	const struct recording *recording = reader->trace_context->recording;

	for (; stack != STACK_EMPTY; stack = recording_stack(recording, stack)->caller) {
		const struct frame *frame =
			recording_frame(recording, recording_stack(recording, stack)->frame);

		if (frame->is_own)
			sources_want(reader->trace_context->sources, reader->pid, frame->path);
	}
}

static void begin_collection(struct usdt_consumer *consumer, const struct usdt_event *event,
			     int64_t generation)
{
	struct counters_reader *reader = consumer->reader;
	/* BPF walks the stacks of known interpreters. For others, use the shadow stack. */
	uint32_t stack =
		reader->shm->runtime
			? event->stack
			: counters_reader_stack(reader, counters_stack(event->thread, NULL));

	if (reader->shm->runtime)
		want_own_sources(reader, stack);
	consumer->collection = (struct collection_row){ reader->pid,
							event->thread->tid,
							(int64_t)event->time_ns,
							0,
							MAX(generation, TRACE_UNKNOWN),
							TRACE_UNKNOWN,
							stack };
	consumer->has_collection = true;
	consumer->phase_start_ns = event->time_ns;
}

static void end_phase(struct usdt_consumer *consumer, const struct usdt_event *event,
		      int64_t collected)
{
	if (consumer->has_collection && consumer->phase_start_ns) {
		consumer->collection.pause_ns +=
			(int64_t)(event->time_ns - MIN(event->time_ns, consumer->phase_start_ns));
		consumer->collection.collected =
			CLAMP(collected, TRACE_UNKNOWN, (int64_t)RECORDING_COUNT_MAX);
		counters_reader_add_collection(consumer->reader, &consumer->collection);
	}
	consumer->phase_start_ns = 0;
}

/* The collector also sets its flag to check if a collection is due. Its totals show if one ran. */
static void take_watchpoint_hit(struct usdt_consumer *consumer, const struct usdt_event *event,
				const void *memory)
{
	const struct runtime *runtime = consumer->modules->runtime;
	struct collection_sums sums[RUNTIME_GENERATIONS];

	if (!event->number == !consumer->phase_start_ns)
		return;
	runtime->type->read_collections(runtime, memory, event->number ? consumer->sums : sums);
	if (event->number) {
		begin_collection(consumer, event, TRACE_UNKNOWN);
		return;
	}
	for (int generation = 0; generation < RUNTIME_GENERATIONS; generation++) {
		if (sums[generation].collections != consumer->sums[generation].collections) {
			consumer->collection.generation = generation;
			end_phase(consumer, event,
				  (int64_t)(sums[generation].collected -
					    consumer->sums[generation].collected));
		}
	}
	consumer->phase_start_ns = 0;
}

void usdt_consumer_take(struct usdt_consumer *consumer, const struct probe_record *record,
			size_t size, uint32_t stack)
{
	struct counters *counters = &consumer->counters;
	char strings[PROBE_STRINGS_MAX * PROBE_STRING_BYTES + 2];
	size_t length = MIN(size - offsetof(struct probe_record, bytes), sizeof(strings) - 2);

	memset((char *)memcpy(strings, record->bytes, length) + length, 0, 2);

	struct usdt_event event = {
		counters_find_thread(counters, record->tid)
			?: counters_begin_thread(counters, record->tid, record->tid, record->comm),
		record->header.time_ns - consumer->reader->trace_context->options->origin_ns,
		strings,
		strings + strlen(strings) + 1,
		record->number,
		stack
	};

	if (!event.thread)
		return;
	switch (record->role) {
	case PROBE_ENTRY:
	case PROBE_RETURN:
	case PROBE_LINE:
		take_call_or_line(counters, record->role, &event);
		break;
	case PROBE_CREATED:
	case PROBE_DELETED:
	case PROBE_CREATED_AT:
		take_object(counters, record->role, &event);
		break;
	case PROBE_IMPORT_START:
	case PROBE_IMPORT_DONE:
		take_import(counters, record->role, &event);
		break;
	case PROBE_GC_START:
	case PROBE_MARKING:
		begin_collection(consumer, &event,
				 record->role == PROBE_MARKING ? TRACE_UNKNOWN : event.number);
		break;
	case PROBE_SWEEPING:
		consumer->phase_start_ns = consumer->phase_start_ns ?: event.time_ns;
		break;
	case PROBE_GC_DONE:
	case PROBE_PHASE_END:
		end_phase(consumer, &event,
			  record->role == PROBE_GC_DONE ? event.number : TRACE_UNKNOWN);
		break;
	default:
		take_watchpoint_hit(consumer, &event, record->bytes);
	}
}
