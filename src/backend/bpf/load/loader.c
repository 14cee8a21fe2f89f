#include "backend/bpf/load/loader.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "abi/heap.h"
#include "backend/bpf/load/uprobe_multi.h"
#include "base/file/handle.h"
#include "sampler.skel.h"

#define PROCESS_SLOTS 16384
#define LOG_TAIL_BYTES 1500

#define THREAD_SLOTS 32768
#define DISK_SLOTS 16384
#define CALLING_THREAD_SLOTS 8192
/* One for each process, USDT probe and layout of its arguments. */
#define USDT_SPEC_SLOTS 8192

/* libbpf's callback has no context. */
static GString *libbpf_log;

static G_GNUC_PRINTF(2, 0) int keep_log(enum libbpf_print_level level, const char *format,
					va_list arguments)
{
	if (level == LIBBPF_WARN && libbpf_log)
		g_string_append_vprintf(libbpf_log, format, arguments);
	return 0;
}

#define ANY_FEATURE (~0U)
#define UPROBE_FEATURES (FEATURE_USDT | FEATURE_HEAP | FEATURE_EVENT)

/* A map that no feature in use needs gets one entry. */
static void size_maps(struct bpf_loader *loader, const struct backend_config *config)
{
	const typeof(loader->skeleton->maps) *maps = &loader->skeleton->maps;
	const GArray *tids = config->target.tids;
	const struct {
		struct bpf_map *map;
		unsigned int features;
		u32 entries;
	} sizes[] = {
		{ maps->scratches, ANY_FEATURE, loader->slot_count },
		{ maps->counters, ANY_FEATURE, loader->slot_count },
		{ maps->processes, ANY_FEATURE, PROCESS_SLOTS },
		{ maps->threads, ANY_FEATURE, tids ? tids->len : 1 },
		{ maps->layouts, ANY_FEATURE, PROCESS_SLOTS },
		{ maps->mapping_pages, ANY_FEATURE, 2 * PROCESS_SLOTS },
		{ maps->chunks, ANY_FEATURE, UNWIND_CHUNK_SLOTS },
		{ maps->rows, ANY_FEATURE, UNWIND_ROW_SLOTS },
		{ maps->known_stacks, ANY_FEATURE, config->stack_slots },
		{ maps->known_code, ANY_FEATURE, config->stack_slots },
		{ maps->ring, ANY_FEATURE, config->ring_bytes },
		{ maps->counts, FEATURE_TIMER | FEATURE_EVENT, config->count_slots },
		{ maps->weights, FEATURE_EVENT, WEIGHT_BUCKETS },
		{ maps->thread_times, FEATURE_WAITS, THREAD_SLOTS },
		{ maps->disk_times, FEATURE_TIMELINE, DISK_SLOTS },
		{ maps->disk_owners, FEATURE_TIMELINE, DISK_SLOTS },
		{ maps->__bpf_usdt_specs, FEATURE_USDT | FEATURE_EVENT, USDT_SPEC_SLOTS },
		{ maps->heap_calls, FEATURE_HEAP, CALLING_THREAD_SLOTS },
		{ maps->sampled_blocks, FEATURE_HEAP, config->sample_bytes ? HEAP_SAMPLED_MAX : 1 },
		{ maps->thread_execs, UPROBE_FEATURES, PROCESS_SLOTS },
	};

	for (size_t index = 0; index < G_N_ELEMENTS(sizes); index++)
		bpf_map__set_max_entries(sizes[index].map, sizes[index].features & config->features
								   ? sizes[index].entries
								   : 1);
}

/* Loads only the programs needed: each that walks a stack takes the verifier some 50 ms. */
static void choose_programs(struct bpf_loader *loader, const struct backend_config *config)
{
	const typeof(loader->skeleton->progs) *programs = &loader->skeleton->progs;
	const struct {
		struct bpf_program *program;
		unsigned int features;
	} choices[] = {
		{ programs->on_switch, FEATURE_WAITS },
		{ programs->on_wakeup, FEATURE_WAITS },
		{ programs->on_new_thread, FEATURE_WAITS },
		{ programs->on_resume, loader->settings.walk_on_resume ? FEATURE_WAITS : 0 },
		{ programs->on_waking, FEATURE_WAKERS },
		{ programs->list_threads, FEATURE_WAITS | FEATURE_DUMP },
		{ programs->on_bio_queue, FEATURE_TIMELINE },
		{ programs->on_bio_complete, FEATURE_TIMELINE },
		{ programs->on_request_complete, FEATURE_TIMELINE },
		{ programs->on_usdt, FEATURE_USDT },
		{ programs->on_watchpoint, FEATURE_USDT },
		{ programs->on_heap_entry, FEATURE_HEAP },
		{ programs->on_heap_return, FEATURE_HEAP },
		{ programs->keep_breakpoint, FEATURE_HEAP },
		{ programs->on_heap_exit, FEATURE_HEAP },
		{ programs->choose_executable, config->target.executable ? ANY_FEATURE : 0 },
	};

	for (size_t index = 0; index < G_N_ELEMENTS(choices); index++)
		bpf_program__set_autoload(choices[index].program,
					  choices[index].features & config->features);
	for (enum event_kind kind = EVENT_COUNTER; kind <= EVENT_USDT; kind++)
		bpf_program__set_autoload(bpf_loader_event_program(loader, kind),
					  config->event ? kind == config->event->kind
							: kind == EVENT_COUNTER &&
								  config->features & FEATURE_TIMER);
}

static bool choose_executable(struct bpf_loader *loader, const char *path)
{
	if (!path)
		return true;

	u64 arguments[] = { loader->executable_fd = open(path, O_PATH | O_CLOEXEC) };
	LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = arguments, .ctx_size_in = sizeof(arguments));

	return loader->executable_fd >= 0 &&
	       !bpf_prog_test_run_opts(bpf_program__fd(loader->skeleton->progs.choose_executable),
				       &run) &&
	       run.retval;
}

static bool use_pinned_map(struct bpf_map *map, const char *path, GError **error)
{
	if (!path)
		return true;

	struct bpf_map_info info = { 0 };
	u32 size = sizeof(info);
	int fd = bpf_obj_get(path);
	const char *problem = NULL;

	if (fd < 0 || bpf_obj_get_info_by_fd(fd, &info, &size) < 0)
		problem = errno == EACCES ? "it is not a pinned BPF map" : g_strerror(errno);
	else if ((info.type != BPF_MAP_TYPE_HASH && info.type != BPF_MAP_TYPE_LRU_HASH) ||
		 info.key_size != sizeof(u64))
		problem = "it is not a hash with 8-byte keys";
	else if (bpf_map__reuse_fd(map, fd) < 0)
		problem = g_strerror(errno);
	if (fd >= 0)
		close(fd);
	if (problem)
		g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_INVAL,
			    "cannot use %s: %s\n"
			    "Make one with: bpftool map create PATH type hash key 8 value 8 "
			    "entries 128 name ids",
			    path, problem);
	return !problem;
}

static bool load_failed(GError **error)
{
	int code = errno;
	const char *log = libbpf_log->str + libbpf_log->len - MIN(libbpf_log->len, LOG_TAIL_BYTES);
	bool is_too_large = code == ENOMEM || (code == E2BIG && strstr(log, "failed to create"));
	const char *remedy = "transect needs Linux 6.1 or later, with BPF and perf events.";

	if (code == EPERM)
		remedy = "Run transect as root of the machine, not of a user namespace, without "
			 "lockdown.";
	else if (code == EMFILE)
		remedy = HANDLE_LIMIT_REMEDY;
	else if (is_too_large)
		remedy =
			"Try a smaller --hash-storage-size, --stack-storage-size or --buffer-size.";
	g_set_error(error, is_too_large ? G_FILE_ERROR : BPF_UNUSABLE,
		    g_file_error_from_errno(code), "cannot load the BPF programs: %s\n%s\n%s",
		    g_strerror(code), remedy, code == EPERM ? "" : log);
	return false;
}

static size_t map_bytes(const struct bpf_map *map)
{
	return (size_t)bpf_map__value_size(map) * bpf_map__max_entries(map);
}

static void *mmap_map(const struct bpf_map *map)
{
	void *memory =
		mmap(NULL, map_bytes(map), PROT_READ | PROT_WRITE, MAP_SHARED, bpf_map__fd(map), 0);

	return memory == MAP_FAILED ? NULL : memory;
}

static void munmap_map(const struct bpf_map *map, const volatile void *memory)
{
	if (memory)
		munmap((void *)memory, map_bytes(map));
}

static bool fill_filters(struct sampler_bpf *skeleton, const GArray *tids, int cgroup_fd)
{
	u32 zero = 0;

	for (guint index = 0; tids && index < tids->len; index++)
		if (bpf_map_update_elem(bpf_map__fd(skeleton->maps.threads),
					&g_array_index(tids, pid_t, index), &zero, BPF_ANY) < 0)
			return false;
	return cgroup_fd < 0 || bpf_map_update_elem(bpf_map__fd(skeleton->maps.cgroup), &zero,
						    &cgroup_fd, BPF_ANY) == 0;
}

static bool load(struct bpf_loader *loader, const struct backend_config *config, int cgroup_fd,
		 GError **error)
{
	struct sampler_bpf *skeleton = loader->skeleton = sampler_bpf__open();

	if (!skeleton)
		return load_failed(error);
	skeleton->rodata->settings = loader->settings;
	skeleton->bss->min_wait_ns = config->min_wait_ns;
	choose_programs(loader, config);
	for (int is_return = 0; config->features & FEATURE_HEAP && is_return < 2; is_return++)
		uprobe_multi_prepare(bpf_loader_heap_program(loader, is_return),
				     config->target.pids);
	size_maps(loader, config);
	if (!use_pinned_map(skeleton->maps.cgroup_ids, config->cgroup_map, error) ||
	    !use_pinned_map(skeleton->maps.mount_namespaces, config->mount_namespace_map, error))
		return false;
	if (sampler_bpf__load(skeleton) < 0 || sampler_bpf__attach(skeleton) < 0 ||
	    !fill_filters(skeleton, config->target.tids, cgroup_fd) ||
	    !choose_executable(loader, config->target.executable))
		return load_failed(error);

	loader->processes_fd = bpf_map__fd(skeleton->maps.processes);
	loader->layouts_fd = bpf_map__fd(skeleton->maps.layouts);
	loader->mapping_pages_fd = bpf_map__fd(skeleton->maps.mapping_pages);
	loader->chunks_fd = bpf_map__fd(skeleton->maps.chunks);
	loader->counts_fd = bpf_map__fd(skeleton->maps.counts);
	loader->weights_fd = bpf_map__fd(skeleton->maps.weights);
	loader->thread_times_fd = bpf_map__fd(skeleton->maps.thread_times);
	loader->disk_times_fd = bpf_map__fd(skeleton->maps.disk_times);
	loader->sampled_blocks_fd = bpf_map__fd(skeleton->maps.sampled_blocks);
	loader->ring_fd = bpf_map__fd(skeleton->maps.ring);
	loader->rows = mmap_map(skeleton->maps.rows);
	loader->counters = mmap_map(skeleton->maps.counters);
	loader->known_code = mmap_map(skeleton->maps.known_code);
	loader->known_stacks = mmap_map(skeleton->maps.known_stacks);
	return (loader->rows && loader->counters && loader->known_code && loader->known_stacks) ||
	       load_failed(error);
}

struct bpf_loader *bpf_loader_load(const struct backend_config *config, int cgroup_fd,
				   GError **error)
{
	g_autoptr(GString) log = g_string_new(NULL);
	struct bpf_loader *loader = g_new0(struct bpf_loader, 1);

	libbpf_log = log;
	libbpf_set_print(keep_log);
	loader->executable_fd = -1;
	loader->settings = bpf_loader_settings(config);
	loader->slot_count = MAX(libbpf_num_possible_cpus(), 1) * loader->settings.slots_per_cpu;
	if (!load(loader, config, cgroup_fd, error))
		g_clear_pointer(&loader, bpf_loader_free);
	libbpf_log = NULL;
	return loader;
}

void bpf_loader_free(struct bpf_loader *loader)
{
	if (!loader)
		return;
	if (loader->executable_fd >= 0)
		close(loader->executable_fd);
	if (loader->skeleton) {
		munmap_map(loader->skeleton->maps.rows, loader->rows);
		munmap_map(loader->skeleton->maps.counters, loader->counters);
		munmap_map(loader->skeleton->maps.known_code, loader->known_code);
		munmap_map(loader->skeleton->maps.known_stacks, loader->known_stacks);
	}
	sampler_bpf__destroy(loader->skeleton);
	g_free(loader);
}

void bpf_loader_start(struct bpf_loader *loader, u64 start_ns)
{
	loader->skeleton->bss->start_ns = start_ns;
	loader->skeleton->bss->is_capturing = true;
}

void bpf_loader_stop(struct bpf_loader *loader)
{
	loader->skeleton->bss->is_capturing = false;
}

void bpf_loader_set_rate_divisor(struct bpf_loader *loader, u32 divisor)
{
	loader->skeleton->bss->skipped_per_sample = divisor - 1;
}

void bpf_loader_set_min_wait(struct bpf_loader *loader, u64 min_wait_ns)
{
	loader->skeleton->bss->min_wait_ns = min_wait_ns;
}

struct bpf_program *bpf_loader_event_program(const struct bpf_loader *loader, enum event_kind kind)
{
	struct bpf_program *const programs[] = {
		[EVENT_COUNTER] = loader->skeleton->progs.on_timer,
		[EVENT_SYSTEM_CALL] = loader->skeleton->progs.on_system_call,
		[EVENT_TRACEPOINT] = loader->skeleton->progs.on_tracepoint,
		[EVENT_FUNCTION] = loader->skeleton->progs.on_function,
		[EVENT_USDT] = loader->skeleton->progs.on_usdt_event,
	};

	return programs[kind];
}

struct bpf_program *bpf_loader_probe_program(const struct bpf_loader *loader, bool is_watchpoint)
{
	return is_watchpoint ? loader->skeleton->progs.on_watchpoint
			     : loader->skeleton->progs.on_usdt;
}

struct bpf_program *bpf_loader_heap_program(const struct bpf_loader *loader, bool is_return)
{
	return is_return ? loader->skeleton->progs.on_heap_return
			 : loader->skeleton->progs.on_heap_entry;
}

struct bpf_program *bpf_loader_empty_program(const struct bpf_loader *loader)
{
	return loader->skeleton->progs.keep_breakpoint;
}

GHashTable *bpf_loader_take_thread_execs(const struct bpf_loader *loader)
{
	int fd = bpf_map__fd(loader->skeleton->maps.thread_execs);
	GHashTable *pids = g_hash_table_new(NULL, NULL);
	u32 pid;

	while (!bpf_map_get_next_key(fd, NULL, &pid) && !bpf_map_delete_elem(fd, &pid))
		g_hash_table_add(pids, GUINT_TO_POINTER(pid));
	return pids;
}

int bpf_loader_list_threads(const struct bpf_loader *loader)
{
	return bpf_iter_create(bpf_link__fd(loader->skeleton->links.list_threads));
}

u64 bpf_loader_misses(const struct bpf_loader *loader)
{
	struct bpf_program *program;
	u64 misses = 0;

	bpf_object__for_each_program(program, loader->skeleton->obj) {
		struct bpf_prog_info info = { 0 };
		u32 size = sizeof(info);

		if (bpf_program__autoload(program) &&
		    !bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &size))
			misses += info.recursion_misses;
	}
	return misses;
}

void bpf_loader_wait_for_samples(const struct bpf_loader *loader)
{
	__sync_synchronize();
	for (unsigned int slot = 0; slot < loader->slot_count; slot++) {
		u64 entered = loader->counters[slot].entered;

		while (loader->counters[slot].finished < entered)
			sched_yield();
	}
}

u32 bpf_loader_close_epoch(struct bpf_loader *loader)
{
	u32 epoch = ++loader->skeleton->bss->epoch;

	bpf_loader_wait_for_samples(loader);
	return epoch;
}

struct cpu_counters bpf_loader_totals(const struct bpf_loader *loader)
{
	struct cpu_counters totals = { 0 };

	for (unsigned int slot = 0; slot < loader->slot_count; slot++)
		for (size_t word = 0; word < sizeof(totals) / sizeof(u64); word++)
			((u64 *)&totals)[word] +=
				((const volatile u64 *)&loader->counters[slot])[word];
	return totals;
}

void bpf_loader_forget(struct bpf_loader *loader, u64 *known, u64 key)
{
	u32 slots = loader->skeleton->rodata->settings.known_slots;

	for (int second = 0; second < 2; second++)
		if (known[known_slot(key, slots, second)] == key)
			known[known_slot(key, slots, second)] = 0;
}
