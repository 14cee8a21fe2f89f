// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * Measures the time for which a process has block I/O in flight. It tracks bios, since requests are
 * often created and issued by other tasks.
 */
#include "backend/bpf/programs/times.h"

#define BIOS_PER_REQUEST_MAX 4096
#define EXCHANGE_TRIES 16

/* `step` is 1 or -1. See DISK_FLIGHT_BITS. */
__noinline int disk_add_in_flight(u32 pid, s64 step)
{
	u64 *word = map_at(&disk_times, pid), now = disk_time_word(bpf_ktime_get_ns());

	for (int try = 0; word && try < EXCHANGE_TRIES; try++) {
		u64 old = *(volatile u64 *)word, flight = old & DISK_FLIGHT_MASK, new = old + step;

		if (step < 0 && !flight)
			break;
		if (step > 0 && !flight)
			new -= now;
		else if (step < 0 && flight == 1)
			new += now;
		if (__sync_val_compare_and_swap(word, old, new) == old)
			return true;
	}
	return false;
}

static __always_inline void finish_bio(u64 bio)
{
	const u32 *owner = bpf_map_lookup_elem(&disk_owners, &bio);
	u32 pid = owner ? *owner : 0;

	if (pid && !bpf_map_delete_elem(&disk_owners, &bio))
		disk_add_in_flight(pid, -1);
}

SEC("tp_btf/block_bio_queue")
int on_bio_queue(u64 *arguments)
{
	const struct thread_times *times = times_of(bpf_get_current_task_btf());
	u64 bio = arguments[0], zero = 0;

	/* A bio that is still tracked was passed down stacked devices, or we missed its end. */
	finish_bio(bio);
	if (!times)
		return 0;

	u32 pid = times->pid;

	bpf_map_update_elem(&disk_times, &pid, &zero, BPF_NOEXIST);
	if (bpf_map_update_elem(&disk_owners, &bio, &pid, BPF_ANY)) {
		COUNT(requests_unfollowed, 1);
	} else if (!disk_add_in_flight(pid, 1)) {
		bpf_map_delete_elem(&disk_owners, &bio);
		COUNT(requests_unfollowed, 1);
	}
	return 0;
}

SEC("tp_btf/block_bio_complete")
int on_bio_complete(u64 *arguments)
{
	finish_bio(arguments[1]);
	return 0;
}

/*
 * libbpf relocates a loop's callback even if its program is not loaded, which slows every start-up.
 * So the callback has no CO-RE read, and the program passes it the offset of bi_next.
 */
struct bio_list {
	const char *next;
	u64 link_offset;
};

static long finish_next_bio(u32 index, struct bio_list *list)
{
	const char *bio = list->next;

	if (!bio)
		return 1;
	finish_bio((u64)bio);
	bpf_probe_read_kernel(&list->next, sizeof(list->next), bio + list->link_offset);
	return 0;
}

SEC("tp_btf/block_rq_complete")
int on_request_complete(u64 *arguments)
{
	const struct request *request = (const void *)arguments[0];
	const struct bio *bio = BPF_CORE_READ(request, bio);
	struct bio_list list = { (const char *)bio, bpf_core_field_offset(bio->bi_next) };

	bpf_loop(BIOS_PER_REQUEST_MAX, finish_next_bio, &list, 0);
	return 0;
}
