#include "elf/source_map.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>
#include <string.h>

#include "elf/sorted.h"

#define NESTING_MAX 256
/* Bounds the work, since any number of DIEs can share one long range list. */
#define RANGES_MAX (1U << 23)
#define DWARF_MAX_BYTES (4ULL << 30)

struct range {
	u64 start;
	u64 end;
	Dwarf_Die entry;
};

/* Clang writes no .debug_aranges, which libdw needs to find a unit, so we index units ourselves. */
struct source_map {
	Dwarf *dwarf;
	struct binary *dwz_file;
	Dwarf *dwz;
	/* Line entries of code that the linker discarded overlap real ones up to here. */
	u64 discarded_end;
	u64 ranges_read;
	GArray *units; /* of struct range, sorted */
	GHashTable *functions; /* a unit's offset -> sorted GArray of its functions' struct range */
};

static void add_ranges(struct source_map *map, GArray *ranges, Dwarf_Die *entry)
{
	Dwarf_Addr base, start, end;

	/* The linker leaves the ranges of discarded code at address 0. */
	for (ptrdiff_t at = 0; map->ranges_read++ < RANGES_MAX &&
			       (at = dwarf_ranges(entry, at, &base, &start, &end)) > 0;)
		if (start && start < end)
			g_array_append_vals(ranges, &(struct range){ start, end, *entry }, 1);
		else if (!start)
			map->discarded_end = MAX(map->discarded_end, end);
}

static int compare_ranges(const void *one, const void *other)
{
	return SORTED_ORDER(((const struct range *)one)->start,
			    ((const struct range *)other)->start);
}

static u64 start_of(const void *ranges, size_t index)
{
	return ((const struct range *)ranges)[index].start;
}

static Dwarf_Die *entry_at(const GArray *ranges, u64 address)
{
	struct range *all = (void *)ranges->data;
	size_t count = sorted_count_up_to(all, ranges->len, start_of, address);

	return count && address < all[count - 1].end ? &all[count - 1].entry : NULL;
}

/* A section's size after decompression. A .zdebug section starts with "ZLIB" and that size. */
static u64 decompressed_size(Elf_Scn *section)
{
	GElf_Shdr header;
	GElf_Chdr compression;
	u64 size;

	if (!gelf_getshdr(section, &header) || header.sh_flags & SHF_ALLOC)
		return 0;
	if (header.sh_flags & SHF_COMPRESSED)
		return gelf_getchdr(section, &compression) ? compression.ch_size : 0;

	const Elf_Data *data = elf_rawdata(section, NULL);

	if (!data || !data->d_buf)
		return 0;
	if (data->d_size < strlen("ZLIB") + sizeof(size) ||
	    memcmp(data->d_buf, "ZLIB", strlen("ZLIB")) != 0)
		return data->d_size;
	memcpy(&size, (const char *)data->d_buf + strlen("ZLIB"), sizeof(size));
	return MAX(GUINT64_FROM_BE(size), data->d_size);
}

static Dwarf *begin_dwarf(const struct binary *binary)
{
	u64 total = 0;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(binary_elf(binary), section));)
		if (!g_uint64_checked_add(&total, total, decompressed_size(section)) ||
		    total > DWARF_MAX_BYTES)
			return NULL;
	return dwarf_begin_elf(binary_elf(binary), DWARF_C_READ, NULL);
}

/* Ask libdw, since it accepts several names for .gnu_debugaltlink. */
static bool needs_dwz_file(Dwarf *dwarf)
{
	const char *link;
	const void *id;

	return dwelf_dwarf_gnu_debugaltlink(dwarf, &link, &id) != 0;
}

struct source_map *source_map_open(const struct binary *binary, const char *path,
				   debug_file_opener *open_file, void *context)
{
	Dwarf *dwarf = begin_dwarf(binary);
	Dwarf_Die entry;

	if (!dwarf)
		return NULL;

	struct source_map *map = g_new0(struct source_map, 1);

	map->dwarf = dwarf;
	map->units = g_array_new(false, false, sizeof(struct range));
	map->functions = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
	map->dwz_file = debug_file_find_shared(dwarf, path, open_file, context);
	if (map->dwz_file)
		map->dwz = begin_dwarf(map->dwz_file);
	/* Without dwarf_setalt(), libdw would open that path in our root, unchecked. */
	if (map->dwz && !needs_dwz_file(map->dwz)) {
		dwarf_setalt(dwarf, map->dwz);
	} else if (needs_dwz_file(dwarf)) {
		source_map_free(map);
		return NULL;
	}
	for (Dwarf_CU *unit = NULL;
	     dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &entry, NULL) == 0;)
		add_ranges(map, map->units, &entry);
	g_array_sort(map->units, compare_ranges);
	if (!map->units->len)
		g_clear_pointer(&map, source_map_free);
	return map;
}

void source_map_free(struct source_map *map)
{
	if (!map)
		return;
	g_hash_table_unref(map->functions);
	g_array_unref(map->units);
	dwarf_end(map->dwarf);
	dwarf_end(map->dwz);
	binary_free(map->dwz_file);
	g_free(map);
}

/*
 * Returns false unless the DIE comes after the last one visited. A crafted DW_AT_sibling can point
 * into a child, and each level of that would double the work.
 */
static bool advance(Dwarf_Off *reached, Dwarf_Die *entry)
{
	if (dwarf_dieoffset(entry) <= *reached)
		return false;
	*reached = dwarf_dieoffset(entry);
	return true;
}

/* Functions can be nested in namespaces, in types and in other functions. */
static void add_functions(struct source_map *map, GArray *ranges, Dwarf_Die *parent, int depth,
			  Dwarf_Off *reached)
{
	Dwarf_Die child;

	if (depth > NESTING_MAX || dwarf_child(parent, &child) != 0)
		return;
	do {
		if (!advance(reached, &child))
			return;
		if (dwarf_tag(&child) == DW_TAG_subprogram)
			add_ranges(map, ranges, &child);
		add_functions(map, ranges, &child, depth + 1, reached);
	} while (dwarf_siblingof(&child, &child) == 0);
}

static Dwarf_Die *function_at(struct source_map *map, Dwarf_Die *unit, u64 address)
{
	void *key = GSIZE_TO_POINTER(dwarf_dieoffset(unit));
	GArray *ranges = g_hash_table_lookup(map->functions, key);

	if (!ranges) {
		ranges = g_array_new(false, false, sizeof(struct range));
		add_functions(map, ranges, unit, 0, &(Dwarf_Off){ 0 });
		g_array_sort(ranges, compare_ranges);
		g_hash_table_insert(map->functions, key, ranges);
	}
	return entry_at(ranges, address);
}

/* Finds the outermost inlined call within `scope` that contains `address`. */
static bool inlined_call_at(Dwarf_Die *scope, u64 address, Dwarf_Die *call, int depth,
			    Dwarf_Off *reached)
{
	Dwarf_Die child;

	if (depth > NESTING_MAX || dwarf_child(scope, &child) != 0)
		return false;
	do {
		int tag = dwarf_tag(&child);

		if (!advance(reached, &child))
			return false;
		if (tag == DW_TAG_inlined_subroutine && dwarf_haspc(&child, address) > 0) {
			*call = child;
			return true;
		}
		if (tag == DW_TAG_lexical_block &&
		    inlined_call_at(&child, address, call, depth + 1, reached))
			return true;
	} while (dwarf_siblingof(&child, &child) == 0);
	return false;
}

static const char *name_of(Dwarf_Die *entry)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr_integrate(entry, DW_AT_linkage_name, &attribute))
		       ?: dwarf_diename(entry);
}

static void set_call_place(struct source_place *place, Dwarf_Die *unit, Dwarf_Die *call)
{
	Dwarf_Attribute attribute;
	Dwarf_Files *files;
	Dwarf_Word value;

	if (dwarf_formudata(dwarf_attr(call, DW_AT_call_line, &attribute), &value) == 0)
		place->line = (int)MIN(value, G_MAXINT);
	if (dwarf_formudata(dwarf_attr(call, DW_AT_call_file, &attribute), &value) == 0 &&
	    dwarf_getsrcfiles(unit, &files, NULL) == 0)
		place->path = dwarf_filesrc(files, value, NULL, NULL);
}

GArray *source_map_find(struct source_map *map, u64 address)
{
	GArray *places = g_array_new(false, false, sizeof(struct source_place));
	Dwarf_Die *unit = entry_at(map->units, address);

	if (!unit)
		return places;

	Dwarf_Die *scope = function_at(map, unit, address), call;
	Dwarf_Line *line = dwarf_getsrc_die(unit, address);
	Dwarf_Attribute attribute;
	const char *directory = dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &attribute));
	struct source_place place = { scope ? name_of(scope) : NULL, .directory = directory };

	for (; scope && places->len < NESTING_MAX &&
	       inlined_call_at(scope, address, &call, 0, &(Dwarf_Off){ 0 });
	     scope = &call) {
		set_call_place(&place, unit, &call);
		g_array_append_val(places, place);
		place = (struct source_place){ name_of(&call), .directory = directory };
	}
	if (line && address >= map->discarded_end && dwarf_lineno(line, &place.line) == 0)
		place.path = dwarf_linesrc(line, NULL, NULL);
	return g_array_append_val(places, place);
}
