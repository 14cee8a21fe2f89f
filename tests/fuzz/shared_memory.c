/* A trace's segment. An input is options, a rendering, and then writes and looks by the host. */
#include "fuzz.h"

#include <sys/mman.h>
#include <unistd.h>

#include "mode/trace/counters_reader.h"

/* Writes reach only so far into each part, and tables have only so many rows, for speed. */
#define PART_BYTES 1024
#define ROWS 32
#define LOOKS_MAX 4
#define LOOK_NS 1000000000
#define AT(part) offsetof(struct shared_memory, part)

struct __attribute__((packed)) write {
	u8 part; /* any beyond `parts` is a look */
	u8 word;
	u32 value;
};

static const size_t parts[] = {
	0,
	AT(threads),
	AT(symbols),
	AT(latencies),
	AT(nodes),
	AT(totals),
	AT(lines),
	AT(sites),
	AT(text),
	AT(rings[RING_RARE]),
	AT(rings[RING_SLICES]),
	AT(rings[RING_STEPS]),
	AT(calls),
};

static void look(struct counters_reader *reader, u64 now_ns, bool last)
{
	struct shared_memory *shm = reader->shm;
	u32 *counts = (u32 *)&shm->counts;

	for (size_t index = 0; index < sizeof(shm->counts) / sizeof(u32); index++)
		counts[index] %= ROWS;
	for (int ring = 0; ring < RINGS; ring++)
		shm->rings[ring].head %= ROWS;
	counters_reader_take_events(reader, last);
	counters_reader_take_counts(reader, now_ns, last);
	recording_seal_samples(reader->trace_context->recording);
}

void fuzz_shared_memory(struct input *input)
{
	static u8 *shm;
	g_autoptr(Recording) recording = recording_new();
	struct shim_options options = { .counted = input_byte(input) % (1 << TRACE_KINDS) };
	struct trace_context trace_context = { &options, recording };
	struct rendering how;
	u64 looks = 0;

	shm = shm
		      ?: mmap(NULL, sizeof(struct shared_memory), PROT_READ | PROT_WRITE,
			      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	for (size_t part = 0; part < G_N_ELEMENTS(parts); part++)
		memset(shm + parts[part], 0, PART_BYTES);
	input_take(input, &how, sizeof(how));
	recording->metadata.kind = RECORDING_TRACE;
	recording->metadata.traced_flags = TRACED_SLOW_CALLS - 1;
	recording->metadata.slice_ns = LOOK_NS;
	recording->metadata.duration_ns = LOOKS_MAX * (u64)LOOK_NS;

	struct counters_reader *reader =
		counters_reader_new(&trace_context, (void *)shm, getpid(), getpid());

	for (struct write write; input_take(input, &write, sizeof(write));)
		if (write.part < G_N_ELEMENTS(parts))
			((u32 *)(shm + parts[write.part]))[write.word] = write.value;
		else if (looks < LOOKS_MAX)
			look(reader, ++looks * LOOK_NS, false);
	look(reader, ++looks * LOOK_NS, true);
	counters_reader_free(reader);
	fuzz_render(recording, &how);
}
