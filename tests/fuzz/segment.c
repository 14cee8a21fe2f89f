/* A trace's segment. An input is options, a rendering, and then writes and looks by the host. */
#include "fuzz.h"

#include <sys/mman.h>
#include <unistd.h>

#include "capture/namer.h"
#include "trace/account.h"

/* Writes reach only so far into each part, and tables have only so many rows, for speed. */
#define PART_BYTES 1024
#define ROWS 32
#define LOOKS_MAX 4
#define LOOK_NS 1000000000
#define AT(part) offsetof(struct segment, part)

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
	AT(tallies),
	AT(lines),
	AT(sites),
	AT(text),
	AT(rings[RING_RARE]),
	AT(rings[RING_SLICES]),
	AT(rings[RING_STEPS]),
	AT(calls),
};

/* These two would bring all of `capture` with them. */
enum frame_kind namer_frame_kind(enum runtime_id runtime)
{
	return runtime == RUNTIME_RUBY ? FRAME_RUBY : FRAME_PYTHON;
}

void sources_want(struct sources *sources, pid_t pid, const char *path)
{
	fuzz_touch(path);
}

static void look(struct account *account, u64 now_ns, bool last)
{
	struct segment *segment = account->segment;
	u32 *counts = (u32 *)&segment->counts;

	for (size_t index = 0; index < sizeof(segment->counts) / sizeof(u32); index++)
		counts[index] %= ROWS;
	for (int ring = 0; ring < RINGS; ring++)
		segment->rings[ring].head %= ROWS;
	account_take_events(account, last);
	account_take_counts(account, now_ns, last);
	recording_settle_samples(account->books->recording);
}

void fuzz_segment(struct input *input)
{
	static u8 *segment;
	g_autoptr(Recording) recording = recording_new();
	struct trace_options options = { .counted = input_byte(input) % (1 << TRACE_KINDS) };
	struct books books = { &options, recording };
	struct rendering how;
	u64 looks = 0;

	segment = segment
			  ?: mmap(NULL, sizeof(struct segment), PROT_READ | PROT_WRITE,
				  MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	for (size_t part = 0; part < G_N_ELEMENTS(parts); part++)
		memset(segment + parts[part], 0, PART_BYTES);
	input_take(input, &how, sizeof(how));
	recording->about.command = recording_string(recording, "trace");
	recording->about.traced =
		recording_string(recording, "calls lines gc objects imports flow");
	recording->about.slice_ns = LOOK_NS;
	recording->about.duration_ns = LOOKS_MAX * (u64)LOOK_NS;

	struct account *account = account_new(&books, (void *)segment, getpid(), getpid());

	for (struct write write; input_take(input, &write, sizeof(write));)
		if (write.part < G_N_ELEMENTS(parts))
			((u32 *)(segment + parts[write.part]))[write.word] = write.value;
		else if (looks < LOOKS_MAX)
			look(account, ++looks * LOOK_NS, false);
	look(account, ++looks * LOOK_NS, true);
	account_free(account);
	fuzz_render(recording, &how);
}
