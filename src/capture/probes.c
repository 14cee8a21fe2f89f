#include "capture/probes.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <linux/capability.h>
#include <sched.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "process/procfs.h"
#include "sampler.skel.h"

#define BTF_PATH "/sys/kernel/btf/vmlinux"
#define INITIAL_PID_NAMESPACE 0xeffffffcU
#define PROCESS_SLOTS 16384
#define LOG_TAIL_BYTES 1500

/* libbpf's callback has no context. */
static GString *libbpf_log;

static G_GNUC_PRINTF(2, 0) int keep_log(enum libbpf_print_level level, const char *format,
					va_list arguments)
{
	if (level == LIBBPF_WARN && libbpf_log)
		g_string_append_vprintf(libbpf_log, format, arguments);
	return 0;
}

static bool has_capability(const struct __user_cap_data_struct *sets, int capability)
{
	return sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability);
}

bool probes_check_support(GError **error)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };

	syscall(SYS_capget, &header, sets);
	if (!has_capability(sets, CAP_SYS_ADMIN) &&
	    !(has_capability(sets, CAP_BPF) && has_capability(sets, CAP_PERFMON))) {
		g_set_error(
			error, G_FILE_ERROR, G_FILE_ERROR_PERM,
			"no privilege to load BPF programs\nRun transect with sudo, or as root.");
		return false;
	}
	if (access(BTF_PATH, R_OK) != 0) {
		g_set_error(
			error, G_FILE_ERROR, G_FILE_ERROR_NOSYS,
			"this kernel has no BTF: " BTF_PATH " is missing\n"
			"Use a kernel built with CONFIG_DEBUG_INFO_BTF=y, and have /sys mounted.");
		return false;
	}
	return true;
}

static u32 own_pid_namespace(void)
{
	struct stat status;

	if (stat("/proc/self/ns/pid", &status) < 0 || status.st_ino == INITIAL_PID_NAMESPACE)
		return 0;
	return status.st_ino;
}

static struct sampler_settings settings_for(const struct capture_options *options)
{
	return (struct sampler_settings){
		.slice_ns = options->slice_ns,
		.pid_namespace = own_pid_namespace(),
		.known_slots = options->stack_slots,
		.ring_bytes = options->ring_bytes,
		.scope = options->pids	   ? SCOPE_PROCESSES
			 : options->cgroup ? SCOPE_CGROUP
					   : SCOPE_MACHINE,
		.follow_children = options->children,
		.only_threads = options->tids,
		.only_cgroup_ids = options->cgroup_map,
		.only_mount_namespaces = options->mount_namespace_map,
		.include_idle = options->include_idle,
		.user_stacks = options->user_stacks,
		.kernel_stacks = options->kernel_stacks,
		.exact_addresses = options->addresses,
	};
}

static void size_maps(struct probes *probes, const struct capture_options *options)
{
	struct sampler_bpf *skeleton = probes->skeleton;
	const struct {
		struct bpf_map *map;
		u32 entries;
	} sizes[] = {
		{ skeleton->maps.scratches, probes->cpu_count },
		{ skeleton->maps.counters, probes->cpu_count },
		{ skeleton->maps.tasks, PROCESS_SLOTS },
		{ skeleton->maps.threads, options->tids ? options->tids->len : 1 },
		{ skeleton->maps.spaces, PROCESS_SLOTS },
		{ skeleton->maps.mapping_pages, 2 * PROCESS_SLOTS },
		{ skeleton->maps.chunks, PROBES_CHUNK_SLOTS },
		{ skeleton->maps.rules, PROBES_RULE_SLOTS },
		{ skeleton->maps.known_stacks, options->stack_slots },
		{ skeleton->maps.known_code, options->stack_slots },
		{ skeleton->maps.counts, options->count_slots },
		{ skeleton->maps.ring, options->ring_bytes },
	};

	for (size_t index = 0; index < G_N_ELEMENTS(sizes); index++)
		bpf_map__set_max_entries(sizes[index].map, sizes[index].entries);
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
	const char *remedy = "transect needs Linux 6.1 or later, with BPF and perf events.";

	if (code == EPERM)
		remedy = "Run transect as root of the machine, not of a user namespace, without "
			 "lockdown.";
	else if (code == ENOMEM || (code == E2BIG && strstr(log, "failed to create")))
		remedy =
			"Try a smaller --hash-storage-size, --stack-storage-size or --buffer-size.";
	g_set_error(error, G_FILE_ERROR, g_file_error_from_errno(code),
		    "cannot load the BPF programs: %s\n%s\n%s", g_strerror(code), remedy,
		    code == EPERM ? "" : log);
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
	skeleton->rodata->settings = settings_for(options);
	size_maps(probes, options);
	if (!use_pinned_map(skeleton->maps.cgroup_ids, options->cgroup_map, error) ||
	    !use_pinned_map(skeleton->maps.mount_namespaces, options->mount_namespace_map, error))
		return false;
	if (sampler_bpf__load(skeleton) < 0 || sampler_bpf__attach(skeleton) < 0 ||
	    !fill_filters(skeleton, options->tids, cgroup_fd))
		return load_failed(error);

	probes->tasks_fd = bpf_map__fd(skeleton->maps.tasks);
	probes->spaces_fd = bpf_map__fd(skeleton->maps.spaces);
	probes->mapping_pages_fd = bpf_map__fd(skeleton->maps.mapping_pages);
	probes->chunks_fd = bpf_map__fd(skeleton->maps.chunks);
	probes->counts_fd = bpf_map__fd(skeleton->maps.counts);
	probes->ring_fd = bpf_map__fd(skeleton->maps.ring);
	probes->rules = share(skeleton->maps.rules);
	probes->counters = share(skeleton->maps.counters);
	probes->known_code = share(skeleton->maps.known_code);
	probes->known_stacks = share(skeleton->maps.known_stacks);
	return (probes->rules && probes->counters && probes->known_code && probes->known_stacks) ||
	       load_failed(error);
}

static void close_timer(void *fd)
{
	ioctl(*(int *)fd, PERF_EVENT_IOC_DISABLE, 0);
	close(*(int *)fd);
}

struct probes *probes_load(const struct capture_options *options, int cgroup_fd, GError **error)
{
	g_autoptr(GString) log = g_string_new(NULL);
	struct probes *probes = g_new0(struct probes, 1);

	libbpf_log = log;
	libbpf_set_print(keep_log);
	probes->cpu_count = MAX(libbpf_num_possible_cpus(), 1);
	probes->timers = g_array_new(false, false, sizeof(int));
	g_array_set_clear_func(probes->timers, close_timer);
	if (!load(probes, options, cgroup_fd, error))
		g_clear_pointer(&probes, probes_free);
	libbpf_log = NULL;
	return probes;
}

void probes_free(struct probes *probes)
{
	if (!probes)
		return;
	g_array_unref(probes->timers);
	if (probes->skeleton) {
		unshare_map(probes->skeleton->maps.rules, probes->rules);
		unshare_map(probes->skeleton->maps.counters, probes->counters);
		unshare_map(probes->skeleton->maps.known_code, probes->known_code);
		unshare_map(probes->skeleton->maps.known_stacks, probes->known_stacks);
	}
	sampler_bpf__destroy(probes->skeleton);
	g_free(probes);
}

/*
 * Timers belong to CPUs, not to threads. A thread's own timer starts from zero with the thread, so
 * one that lives for less than a period would never be seen, however many there are.
 */
bool probes_open_timers(struct probes *probes, const struct capture_options *options,
			struct sideband *sideband, GError **error)
{
	g_autoptr(GArray) cpus = procfs_online_cpus();
	struct perf_event_attr attributes = { .type = PERF_TYPE_SOFTWARE,
					      .config = PERF_COUNT_SW_CPU_CLOCK,
					      .sample_period = options->period_ns,
					      .exclude_idle = !options->include_idle,
					      .disabled = true };

	for (guint index = 0; index < cpus->len; index++) {
		int cpu = g_array_index(cpus, int, index);

		if (options->cpu >= 0 && options->cpu != cpu)
			continue;

		int fd = sideband_open_event(sideband, &attributes, -1, cpu);

		if (fd >= 0)
			g_array_append_val(probes->timers, fd);
		if (fd < 0 || ioctl(fd, PERF_EVENT_IOC_SET_BPF,
				    bpf_program__fd(probes->skeleton->progs.on_timer)) < 0) {
			g_set_error(error, G_FILE_ERROR, g_file_error_from_errno(errno),
				    "cannot start the timer on CPU %d: %s\n"
				    "Perf events must be allowed: run transect as root.",
				    cpu, g_strerror(errno));
			return false;
		}
	}
	return true;
}

void probes_start(struct probes *probes, u64 start_ns)
{
	probes->skeleton->bss->start_ns = start_ns;
	for (guint index = 0; index < probes->timers->len; index++)
		ioctl(g_array_index(probes->timers, int, index), PERF_EVENT_IOC_ENABLE, 0);
}

void probes_stop(struct probes *probes)
{
	g_array_set_size(probes->timers, 0);
}

void probes_wait_for_samples(const struct probes *probes)
{
	__sync_synchronize();
	for (unsigned int cpu = 0; cpu < probes->cpu_count; cpu++) {
		u64 taken = probes->counters[cpu].taken;

		while (probes->counters[cpu].finished < taken)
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

	for (unsigned int cpu = 0; cpu < probes->cpu_count; cpu++) {
		totals.taken += probes->counters[cpu].taken;
		totals.counted += probes->counters[cpu].counted;
		totals.dropped += probes->counters[cpu].dropped;
		totals.doubtful += probes->counters[cpu].doubtful;
		totals.unfollowed += probes->counters[cpu].unfollowed;
	}
	return totals;
}

void probes_forget(struct probes *probes, u64 *known, u64 key)
{
	u32 slots = probes->skeleton->rodata->settings.known_slots;

	for (int second = 0; second < 2; second++)
		if (known[known_slot(key, slots, second)] == key)
			known[known_slot(key, slots, second)] = 0;
}
