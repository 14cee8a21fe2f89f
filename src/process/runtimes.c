#include "process/runtimes.h"

static int rank(const struct runtime *runtime, const struct binary *program,
		const struct runtime *previous)
{
	const char *soname = binary_soname(runtime->binary);
	bool is_own = runtime->binary == program;
	bool is_needed = program && soname && binary_needs(program, soname);

	return 1 + 4 * is_own + 2 * is_needed + (runtime == previous);
}

void runtimes_choose(const GArray *candidates, const struct loaded_binary *program,
		     struct loaded_runtime chosen[RUNTIMES_PER_PROCESS])
{
	struct loaded_runtime fresh[RUNTIMES_PER_PROCESS] = { 0 };

	for (size_t slot = 0; slot < RUNTIMES_PER_PROCESS; slot++) {
		const struct loaded_runtime *best = NULL;
		int best_rank = 0;

		for (guint index = 0; index < candidates->len; index++) {
			const struct loaded_runtime *one =
				&g_array_index(candidates, struct loaded_runtime, index);
			int its_rank =
				runtimes_find(fresh, one->runtime->type->id)
					? 0
					: rank(one->runtime, program->binary, chosen[slot].runtime);

			if (its_rank > best_rank) {
				best_rank = its_rank;
				best = one;
			}
		}
		if (best)
			fresh[slot] =
				(struct loaded_runtime){ best->runtime, best->bias,
							 runtime_describe(best->runtime, best->bias,
									  program) };
	}
	memcpy(chosen, fresh, sizeof(fresh));
}

const struct loaded_runtime *
runtimes_find(const struct loaded_runtime runtimes[RUNTIMES_PER_PROCESS], u64 id)
{
	for (size_t slot = 0; slot < RUNTIMES_PER_PROCESS; slot++)
		if (runtimes[slot].runtime && runtimes[slot].runtime->type->id == id)
			return &runtimes[slot];
	return NULL;
}

void runtimes_export(const struct loaded_runtime runtimes[RUNTIMES_PER_PROCESS],
		     struct runtime_process *primary, struct runtime_process others[OTHER_RUNTIMES])
{
	*primary = runtimes[0].process;
	for (size_t index = 0; index < OTHER_RUNTIMES; index++)
		others[index] = runtimes[1 + index].process;
}
