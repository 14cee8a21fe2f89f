#include "capture/probes.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "abi/heap.h"
#include "capture/probe_sets.h"
#include "sampler.skel.h"

#define PROCESS_SLOTS 16384
#define LOG_TAIL_BYTES 1500

#define THREAD_SLOTS 32768
#define DISK_SLOTS 16384
#define CALLING_THREAD_SLOTS 8192
/* One for each process, probe and way of passing its arguments. */
#define STATIC_PROBE_SLOTS 8192

/* libbpf's callback has no context. */
static GString *libbpf_log;

static G_GNUC_PRINTF(2, 0) int keep_log(enum libbpf_print_level level, const char *format,
					va_list arguments)
{
	if (level == LIBBPF_WARN && libbpf_log)
		g_string_append_vprintf(libbpf_log, format, arguments);
	return 0;
}

static void size_maps(struct probes *probes, const struct capture_options *options)
{
	struct sampler_bpf *skeleton = probes->skeleton;
	const struct {
		struct bpf_map *map;
		u32 entries;
	} sizes[] = {
		{ skeleton->maps.scratches, probes->slot_count },
		{ skeleton->maps.counters, probes->slot_count },
		{ skeleton->maps.tasks, PROCESS_SLOTS },
		{ skeleton->maps.threads, options->tids ? options->tids->len : 1 },
		{ skeleton->maps.spaces, PROCESS_SLOTS },
		{ skeleton->maps.mapping_pages, 2 * PROCESS_SLOTS },
		{ skeleton->maps.chunks, PROBES_CHUNK_SLOTS },
		{ skeleton->maps.rules, PROBES_RULE_SLOTS },
		{ skeleton->maps.known_stacks, options->stack_slots },
		{ skeleton->maps.known_code, options->stack_slots },
		{ skeleton->maps.counts, options->count_slots },
		{ skeleton->maps.weights, WEIGHT_BUCKETS },
		{ skeleton->maps.thread_times, options->waits ? THREAD_SLOTS : 1 },
		{ skeleton->maps.disk_times, options->waits == WAITS_IN_TIMELINE ? DISK_SLOTS : 1 },
		{ skeleton->maps.disk_owners,
		  options->waits == WAITS_IN_TIMELINE ? DISK_SLOTS : 1 },
		{ skeleton->maps.__bpf_usdt_specs,
		  options->taps || options->event ? STATIC_PROBE_SLOTS : 1 },
		{ skeleton->maps.heap_calls, options->heap ? CALLING_THREAD_SLOTS : 1 },
		{ skeleton->maps.sampled_blocks, options->sample_bytes ? HEAP_SAMPLED_MAX : 1 },
		{ skeleton->maps.thread_execs,
		  options->taps || options->heap || options->event ? PROCESS_SLOTS : 1 },
		{ skeleton->maps.ring, options->ring_bytes },
	};

	for (size_t index = 0; index < G_N_ELEMENTS(sizes); index++)
		bpf_map__set_max_entries(sizes[index].map, sizes[index].entries);
}

/* Each that walks a stack takes the verifier some 50 ms. */
static void choose_programs(struct probes *probes, const struct capture_options *options)
{
	const typeof(probes->skeleton->progs) *programs = &probes->skeleton->progs;
	bool timeline = options->waits == WAITS_IN_TIMELINE;
	const struct {
		struct bpf_program *program;
		bool wanted;
	} choices[] = {
		{ programs->on_switch, options->waits },
		{ programs->on_wakeup, options->waits },
		{ programs->on_birth, options->waits },
		{ programs->on_resume, probes->settings.walk_on_resume },
		{ programs->on_waking, options->wakers },
		{ programs->list_threads, options->waits || options->dump },
		{ programs->on_bio_queue, timeline },
		{ programs->on_bio_complete, timeline },
		{ programs->on_request_complete, timeline },
		{ programs->on_tap, options->taps },
		{ programs->on_watchpoint, options->taps },
		{ programs->on_heap_entry, options->heap },
		{ programs->on_heap_return, options->heap },
		{ programs->keep_breakpoint, options->heap },
		{ programs->on_heap_exit, options->heap },
		{ programs->choose_executable, options->executable },
	};

	for (size_t index = 0; index < G_N_ELEMENTS(choices); index++)
		bpf_program__set_autoload(choices[index].program, choices[index].wanted);
	for (enum event_kind kind = EVENT_COUNTER; kind <= EVENT_STATIC_PROBE; kind++)
		bpf_program__set_autoload(probes_event_program(probes, kind),
					  options->event
						  ? kind == options->event->kind
						  : kind == EVENT_COUNTER && options->period_ns);
}

static bool choose_executable(struct probes *probes, const char *path)
{
	if (!path)
		return true;

	u64 arguments[] = { probes->executable_fd = open(path, O_PATH | O_CLOEXEC) };
	LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = arguments, .ctx_size_in = sizeof(arguments));

	return probes->executable_fd >= 0 &&
	       !bpf_prog_test_run_opts(bpf_program__fd(probes->skeleton->progs.choose_executable),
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
	else if (is_too_large)
		remedy =
			"Try a smaller --hash-storage-size, --stack-storage-size or --buffer-size.";
	g_set_error(error, is_too_large ? G_FILE_ERROR : PROBES_UNUSABLE,
		    g_file_error_from_errno(code), "cannot load the BPF programs: %s\n%s\n%s",
		    g_strerror(code), remedy, code == EPERM ? "" : log);
	return false;
}

static size_t shared_bytes(const struct bpf_map *map)
{
	return (size_t)bpf_map__value_size(map) * bpf_map__max_entries(map);
}

static void *share(const struct bpf_map *map)
{
	void *memory = mmap(NULL, shared_bytes(map), PROT_READ | PROT_WRITE, MAP_SHARED,
			    bpf_map__fd(map), 0);

	return memory == MAP_FAILED ? NULL : memory;
}

static void unshare_map(const struct bpf_map *map, const volatile void *memory)
{
	if (memory)
		munmap((void *)memory, shared_bytes(map));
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

static bool load(struct probes *probes, const struct capture_options *options, int cgroup_fd,
		 GError **error)
{
	struct sampler_bpf *skeleton = probes->skeleton = sampler_bpf__open();

	if (!skeleton)
		return load_failed(error);
	skeleton->rodata->settings = probes->settings;
	skeleton->bss->min_wait_ns = options->min_wait_ns;
	choose_programs(probes, options);
	for (int is_return = 0; options->heap && is_return < 2; is_return++)
		probe_sets_prepare(probes_heap_program(probes, is_return), options->pids);
	size_maps(probes, options);
	if (!use_pinned_map(skeleton->maps.cgroup_ids, options->cgroup_map, error) ||
	    !use_pinned_map(skeleton->maps.mount_namespaces, options->mount_namespace_map, error))
		return false;
	if (sampler_bpf__load(skeleton) < 0 || sampler_bpf__attach(skeleton) < 0 ||
	    !fill_filters(skeleton, options->tids, cgroup_fd) ||
	    !choose_executable(probes, options->executable))
		return load_failed(error);

	probes->tasks_fd = bpf_map__fd(skeleton->maps.tasks);
	probes->spaces_fd = bpf_map__fd(skeleton->maps.spaces);
	probes->mapping_pages_fd = bpf_map__fd(skeleton->maps.mapping_pages);
	probes->chunks_fd = bpf_map__fd(skeleton->maps.chunks);
	probes->counts_fd = bpf_map__fd(skeleton->maps.counts);
	probes->weights_fd = bpf_map__fd(skeleton->maps.weights);
	probes->thread_times_fd = bpf_map__fd(skeleton->maps.thread_times);
	probes->disk_times_fd = bpf_map__fd(skeleton->maps.disk_times);
	probes->sampled_blocks_fd = bpf_map__fd(skeleton->maps.sampled_blocks);
	probes->ring_fd = bpf_map__fd(skeleton->maps.ring);
	probes->rules = share(skeleton->maps.rules);
	probes->counters = share(skeleton->maps.counters);
	probes->known_code = share(skeleton->maps.known_code);
	probes->known_stacks = share(skeleton->maps.known_stacks);
	return (probes->rules && probes->counters && probes->known_code && probes->known_stacks) ||
	       load_failed(error);
}

struct probes *probes_load(const struct capture_options *options, int cgroup_fd, GError **error)
{
	g_autoptr(GString) log = g_string_new(NULL);
	struct probes *probes = g_new0(struct probes, 1);

	libbpf_log = log;
	libbpf_set_print(keep_log);
	probes->executable_fd = -1;
	probes->settings = probes_settings(options);
	probes->slot_count = MAX(libbpf_num_possible_cpus(), 1) * probes->settings.slots_per_cpu;
	if (!load(probes, options, cgroup_fd, error))
		g_clear_pointer(&probes, probes_free);
	libbpf_log = NULL;
	return probes;
}

void probes_free(struct probes *probes)
{
	if (!probes)
		return;
	if (probes->executable_fd >= 0)
		close(probes->executable_fd);
	if (probes->skeleton) {
		unshare_map(probes->skeleton->maps.rules, probes->rules);
		unshare_map(probes->skeleton->maps.counters, probes->counters);
		unshare_map(probes->skeleton->maps.known_code, probes->known_code);
		unshare_map(probes->skeleton->maps.known_stacks, probes->known_stacks);
	}
	sampler_bpf__destroy(probes->skeleton);
	g_free(probes);
}

void probes_start(struct probes *probes, u64 start_ns)
{
	probes->skeleton->bss->start_ns = start_ns;
	probes->skeleton->bss->is_capturing = true;
}

void probes_stop(struct probes *probes)
{
	probes->skeleton->bss->is_capturing = false;
}

void probes_set_thinning(struct probes *probes, u32 factor)
{
	probes->skeleton->bss->passed_over = factor - 1;
}

void probes_set_min_wait(struct probes *probes, u64 min_wait_ns)
{
	probes->skeleton->bss->min_wait_ns = min_wait_ns;
}

struct bpf_program *probes_event_program(const struct probes *probes, enum event_kind kind)
{
	struct bpf_program *const programs[] = {
		[EVENT_COUNTER] = probes->skeleton->progs.on_timer,
		[EVENT_SYSTEM_CALL] = probes->skeleton->progs.on_system_call,
		[EVENT_TRACEPOINT] = probes->skeleton->progs.on_tracepoint,
		[EVENT_FUNCTION] = probes->skeleton->progs.on_function,
		[EVENT_STATIC_PROBE] = probes->skeleton->progs.on_static_probe,
	};

	return programs[kind];
}

struct bpf_program *probes_tap_program(const struct probes *probes, bool is_watchpoint)
{
	return is_watchpoint ? probes->skeleton->progs.on_watchpoint
			     : probes->skeleton->progs.on_tap;
}

struct bpf_program *probes_heap_program(const struct probes *probes, bool is_return)
{
	return is_return ? probes->skeleton->progs.on_heap_return
			 : probes->skeleton->progs.on_heap_entry;
}

struct bpf_program *probes_empty_program(const struct probes *probes)
{
	return probes->skeleton->progs.keep_breakpoint;
}

GHashTable *probes_take_thread_execs(const struct probes *probes)
{
	int fd = bpf_map__fd(probes->skeleton->maps.thread_execs);
	GHashTable *pids = g_hash_table_new(NULL, NULL);
	u32 pid;

	while (!bpf_map_get_next_key(fd, NULL, &pid) && !bpf_map_delete_elem(fd, &pid))
		g_hash_table_add(pids, GUINT_TO_POINTER(pid));
	return pids;
}

int probes_list_threads(const struct probes *probes)
{
	return bpf_iter_create(bpf_link__fd(probes->skeleton->links.list_threads));
}

u64 probes_misses(const struct probes *probes)
{
	struct bpf_program *program;
	u64 misses = 0;

	bpf_object__for_each_program(program, probes->skeleton->obj)
	{
		struct bpf_prog_info info = { 0 };
		u32 size = sizeof(info);

		if (bpf_program__autoload(program) &&
		    !bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &size))
			misses += info.recursion_misses;
	}
	return misses;
}

void probes_wait_for_samples(const struct probes *probes)
{
	__sync_synchronize();
	for (unsigned int slot = 0; slot < probes->slot_count; slot++) {
		u64 entered = probes->counters[slot].entered;

		while (probes->counters[slot].finished < entered)
			sched_yield();
	}
}

u32 probes_close_epoch(struct probes *probes)
{
	u32 epoch = ++probes->skeleton->bss->epoch;

	probes_wait_for_samples(probes);
	return epoch;
}

struct cpu_counters probes_totals(const struct probes *probes)
{
	struct cpu_counters totals = { 0 };

	for (unsigned int slot = 0; slot < probes->slot_count; slot++)
		for (size_t word = 0; word < sizeof(totals) / sizeof(u64); word++)
			((u64 *)&totals)[word] +=
				((const volatile u64 *)&probes->counters[slot])[word];
	return totals;
}

void probes_forget(struct probes *probes, u64 *known, u64 key)
{
	u32 slots = probes->skeleton->rodata->settings.known_slots;

	for (int second = 0; second < 2; second++)
		if (known[known_slot(key, slots, second)] == key)
			known[known_slot(key, slots, second)] = 0;
}
