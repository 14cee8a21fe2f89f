#include "mode/alloc/blind_spots.h"

#include "base/clock.h"
#include "base/process_memory.h"
#include "base/procfs.h"
#include "elf/plt.h"
#include "mode/alloc/allocator_file.h"
#include "process/code_files.h"
#include "recording/trace_losses.h"

#define FIRST_DELAY_NS (20 * NS_PER_MS)
#define LONGEST_DELAY_NS (5000 * NS_PER_MS)

/* In the file's own addresses; each is 0 if the file has none. */
struct malloc_symbol {
	u64 definition, got_slot;
};

struct blind_spots {
	struct recording *recording;
	bool is_preloaded;
	GHashTable *symbols; /* struct malloc_symbol by file id */
};

struct blind_spots *blind_spots_new(struct recording *recording, bool is_preloaded)
{
	struct blind_spots spots = { recording, is_preloaded,
				     g_hash_table_new_full(NULL, NULL, NULL, g_free) };

	return g_memdup2(&spots, sizeof(spots));
}

void blind_spots_free(struct blind_spots *spots)
{
	g_hash_table_unref(spots->symbols);
	g_free(spots);
}

static const struct code_file *file_of(const struct region *region)
{
	const struct code_file *file = region ? region->file : NULL;

	return file && file->binary ? file : NULL;
}

static const struct malloc_symbol *malloc_of(struct blind_spots *spots,
					     const struct code_file *file)
{
	struct malloc_symbol *known =
		g_hash_table_lookup(spots->symbols, GUINT_TO_POINTER(file->id));
	struct symbol symbol;

	if (known)
		return known;
	known = g_new0(struct malloc_symbol, 1);
	if (allocator_file_is_one(file->binary) &&
	    binary_find_symbol(file->binary, SHT_DYNSYM, "malloc", &symbol))
		known->definition = symbol.address;
	known->got_slot = plt_find_slot(file->binary, "malloc");
	g_hash_table_insert(spots->symbols, GUINT_TO_POINTER(file->id), known);
	return known;
}

/* A library linked with -Bsymbolic has no GOT slot for the functions that it defines. */
static void note_own_malloc(struct blind_spots *spots, const struct code_file *file)
{
	const struct malloc_symbol *symbol = malloc_of(spots, file);

	if (!symbol->definition || symbol->got_slot ||
	    g_regex_match_simple("^(libc\\.|ld-musl|lib(je|tc|mi)malloc)", file->name, 0, 0))
		return;

	g_autofree char *note = g_strdup_printf("%s has a malloc of its own. Any calls of it from "
						"within that library are not seen, "
						"except with --exact.",
						file->name);

	recording_add_note(spots->recording, note);
}

/* With RTLD_DEEPBIND, the dynamic loader binds a library's GOT slot past any preloaded file. */
static bool bypasses_shim(struct blind_spots *spots, const struct image *image, pid_t tid,
			  const struct region *region)
{
	u64 slot = malloc_of(spots, region->file)->got_slot, target;

	if (!slot || !memory_read(tid, &target, sizeof(target), region->bias + slot))
		return false;

	const struct region *callee = address_space_find(&image->space, target, clock_now_ns());
	u64 definition = file_of(callee) ? malloc_of(spots, callee->file)->definition : 0;

	return definition && target == callee->bias + definition;
}

static void note_bypass(struct blind_spots *spots, struct blind_spot_search *search,
			const struct code_file *file)
{
	g_autofree char *note = g_strdup_printf(
		"%s calls the allocator without passing through the shim.", file->name);

	recording_add_note(spots->recording, note);
	trace_losses_add(spots->recording, TRACE_LOSS_BYPASSED, !search->has_bypass);
	search->has_bypass = true;
}

/* Each namespace of dlmopen() has a C library of its own, and the shim is in the first only. */
static bool has_namespaces(const struct image *image)
{
	const struct region *first = NULL;

	for (guint index = 0; index < image->space.regions->len; index++) {
		const struct region *region =
			&g_array_index(image->space.regions, struct region, index);

		if (!file_of(region) || !g_str_equal(file_of(region)->name, "libc.so.6"))
			continue;
		first = first ?: region;
		if (region->bias != first->bias)
			return true;
	}
	return false;
}

static bool is_due(struct blind_spot_search *search, const struct image *image)
{
	bool has_changed = search->regions != image->space.regions->len;
	u64 now_ns = clock_now_ns();

	if (!has_changed && now_ns < search->next_ns)
		return false;
	search->regions = image->space.regions->len;
	search->delay_ns =
		has_changed ? FIRST_DELAY_NS : MIN(2 * search->delay_ns, LONGEST_DELAY_NS);
	search->next_ns = now_ns + search->delay_ns;
	return true;
}

void blind_spots_search(struct blind_spots *spots, struct blind_spot_search *search,
			const struct image *image)
{
	if (!is_due(search, image))
		return;
	if (!search->has_namespaces && has_namespaces(image)) {
		search->has_namespaces = true;
		trace_losses_add(spots->recording, TRACE_LOSS_NAMESPACES, 1);
	}

	pid_t tid = procfs_live_thread(image->pid);

	for (guint index = 0; index < image->space.regions->len; index++) {
		const struct region *region =
			&g_array_index(image->space.regions, struct region, index);

		if (!file_of(region))
			continue;
		note_own_malloc(spots, region->file);
		if (spots->is_preloaded && !search->has_namespaces &&
		    bypasses_shim(spots, image, tid, region))
			note_bypass(spots, search, region->file);
	}
}
