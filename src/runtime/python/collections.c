/* Reads CPython's GC state from outside the process, for a watchpoint on gc.collecting. */
#include <string.h>

#include "abi/probe_events.h"
#include "base/process_memory.h"
#include "runtime/python/python.h"

/* CPython's struct gc_generation_stats. */
struct statistics {
	u64 collections, collected, uncollectable;
};

/* From 3.15, a generation has a ring of recent collections with running totals, then an index. */
struct recent_statistics {
	u64 times[2];
	struct statistics sums;
	u64 rest[3];
};

static const size_t recent_counts[RUNTIME_GENERATIONS] = { 11, 3, 3 };

u64 python_collection_flag(const struct runtime *runtime, const struct runtime_process *process,
			   pid_t pid)
{
	const struct python_version *version = ((const struct python *)runtime)->version;
	const struct python_process *own = STORED_AS(const struct python_process, process->data);
	u64 main = 0;

	/* _PyRuntime.interpreters.main follows interpreters.head. */
	memory_read(pid, &main, sizeof(main),
		    own->runtime + version->layout.runtime.interpreters + sizeof(main));
	return main ? main + version->tracing.collecting : 0;
}

static struct collection_sums sums_of(const struct statistics *statistics)
{
	return (struct collection_sums){ statistics->collections, statistics->collected };
}

void python_read_collections(const struct runtime *runtime, const void *watched,
			     struct collection_sums sums[RUNTIME_GENERATIONS])
{
	const struct python_tracing *offsets = &((const struct python *)runtime)->version->tracing;
	const char *far = (const char *)watched + PROBE_NEAR_BYTES;
	struct statistics plain[RUNTIME_GENERATIONS];

	G_STATIC_ASSERT(sizeof(plain) == PROBE_NEAR_BYTES);
	memcpy(plain, watched, sizeof(plain));
	for (size_t generation = 0; generation < RUNTIME_GENERATIONS;
	     generation++, far += sizeof(u64)) {
		sums[generation] = offsets->gc_statistics ? sums_of(&plain[generation])
							  : (struct collection_sums){ 0 };
		for (size_t index = 0; !offsets->gc_statistics && index < recent_counts[generation];
		     index++) {
			struct recent_statistics recent;

			memcpy(&recent, far, sizeof(recent));
			far += sizeof(recent);
			if (recent.sums.collections > sums[generation].collections)
				sums[generation] = sums_of(&recent.sums);
		}
	}
}
