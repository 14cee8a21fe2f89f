#include "symbolize/perf_map.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file/handle.h"
#include "base/file/mapped_ranges.h"
#include "base/procfs.h"

/* A huge file must not stall capture, but one that grows for weeks must still be read. */
#define FIRST_READ_MAX_BYTES (512L << 20)
#define GROWTH_MAX_BYTES_PER_SECOND (4L << 20)
#define SWEEP_MIN_ENTRIES 4096
#define ENTRIES_MAX (1 << 22)
#define NAME_MAX_BYTES 1024
#define PIECE_BYTES 65536
#define TAIL_BYTES 64

struct entry {
	uint64_t start;
	uint64_t end;
	bool used;
	bool was_unmapped; /* at the last sweep */
	char name[];
};

struct perf_map {
	pid_t pid;
	uint64_t opened_ns;
	int sweep_entries; /* the number of entries at which the next sweep is due */
	bool has_unmapped;
	int folder;
	char *name;
	struct procfs_identity identity;
	GTree *entries; /* by start; disjoint */
	off_t offset;
	/* What lies before `offset`: if that changes, the file has been written anew. */
	char tail[TAIL_BYTES];
	bool replaced;
};

static int compare_addresses(const void *one, const void *other, void *unused)
{
	return ((uintptr_t)one > (uintptr_t)other) - ((uintptr_t)one < (uintptr_t)other);
}

struct perf_map *perf_map_new(pid_t pid)
{
	struct perf_map map = { .pid = pid,
				.opened_ns = clock_now_ns(),
				.sweep_entries = SWEEP_MIN_ENTRIES,
				.folder = handle_in_root_of(pid, "/tmp") };

	if (map.folder < 0)
		return NULL;
	if (!procfs_identify(pid, &map.identity)) {
		close(map.folder);
		return NULL;
	}
	map.name = g_strdup_printf("perf-%d.map", map.identity.own_pid);
	map.entries = g_tree_new_full(compare_addresses, NULL, NULL, g_free);
	return g_memdup2(&map, sizeof(map));
}

void perf_map_free(struct perf_map *map)
{
	if (!map)
		return;
	close(map->folder);
	g_tree_unref(map->entries);
	g_free(map->name);
	g_free(map);
}

/* The last entry that starts at or below `address`, or NULL. */
static struct entry *entry_up_to(const struct perf_map *map, uint64_t address)
{
	GTreeNode *above = g_tree_upper_bound(map->entries, GSIZE_TO_POINTER(address));
	GTreeNode *node = above ? g_tree_node_previous(above) : g_tree_node_last(map->entries);

	return node ? g_tree_node_value(node) : NULL;
}

/* "start size name", in hex. Later code takes the place of earlier. */
static void add_line(struct perf_map *map, char *line)
{
	char *size_text, *name;
	uint64_t start = strtoull(line, &size_text, 16);
	uint64_t end = start + strtoull(size_text, &name, 16);

	if (!g_ascii_isxdigit(*line) || *size_text != ' ' || *name != ' ' || end <= start)
		return;
	g_strstrip(name);

	size_t length = strnlen(name, NAME_MAX_BYTES);
	struct entry *entry = g_malloc0(sizeof(*entry) + length + 1);

	entry->start = start;
	entry->end = end;
	memcpy(entry->name, name, length);
	for (struct entry *old; (old = entry_up_to(map, end - 1)) && old->end > start;) {
		bool same = old->start == start && g_str_equal(old->name, entry->name);

		entry->used |= old->used && same;
		map->replaced |= old->used && !same;
		g_tree_remove(map->entries, GSIZE_TO_POINTER(old->start));
	}
	g_tree_insert(map->entries, GSIZE_TO_POINTER(start), entry);
}

static void read_tail(int fd, off_t offset, char *tail)
{
	size_t size = MIN(offset, TAIL_BYTES);

	memset(tail, 0, TAIL_BYTES);
	if (pread(fd, tail, size, offset - (off_t)size) < 0)
		tail[0] = 1;
}

static void read_lines(struct perf_map *map, int fd)
{
	g_autofree char *piece = g_malloc(PIECE_BYTES);
	off_t seconds = (off_t)((clock_now_ns() - map->opened_ns) / NS_PER_SECOND);
	off_t limit = FIRST_READ_MAX_BYTES + seconds * GROWTH_MAX_BYTES_PER_SECOND;
	char tail[TAIL_BYTES];
	ssize_t size;

	read_tail(fd, map->offset, tail);
	if (memcmp(tail, map->tail, TAIL_BYTES) != 0)
		map->offset = 0;
	while (map->offset < limit && g_tree_nnodes(map->entries) < ENTRIES_MAX &&
	       (size = pread(fd, piece, PIECE_BYTES, map->offset)) > 0) {
		char *line = piece;

		for (char *end; (end = memchr(line, '\n', piece + size - line)); line = end + 1) {
			*end = '\0';
			add_line(map, line);
		}
		/* A last line may still be being written. One that fills a piece is skipped. */
		if (line == piece && size < PIECE_BYTES)
			break;
		map->offset += line == piece ? size : line - piece;
	}
	read_tail(fd, map->offset, map->tail);
}

bool perf_map_update(struct perf_map *map)
{
	int handle = openat(map->folder, map->name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	struct stat status;
	AUTO_CLOSE int fd = handle_reopen_regular(handle, &status);
	bool replaced;

	/* A file of root's must be one that the process could read for itself. */
	if (fd >= 0 &&
	    (status.st_uid == map->identity.uid ||
	     (status.st_uid == 0 && status.st_mode & S_IROTH)) &&
	    status.st_mtime >= map->identity.started_unix_ns / (int64_t)NS_PER_SECOND - 1)
		read_lines(map, fd);
	replaced = map->replaced;
	map->replaced = false;
	return replaced;
}

void perf_map_sweep(struct perf_map *map)
{
	if (!map->has_unmapped && g_tree_nnodes(map->entries) < map->sweep_entries)
		return;

	g_autoptr(GArray) ranges = mapped_ranges_read(map->pid);
	g_autoptr(GPtrArray) gone = g_ptr_array_new();
	int mapped = 0;

	if (!ranges)
		return;
	map->has_unmapped = false;
	for (GTreeNode *node = g_tree_node_first(map->entries); node;
	     node = g_tree_node_next(node)) {
		struct entry *entry = g_tree_node_value(node);
		bool is_mapped = mapped_ranges_overlap(ranges, entry->start, entry->end);

		if (!is_mapped && entry->was_unmapped)
			g_ptr_array_add(gone, entry);
		map->has_unmapped |= !is_mapped && !entry->was_unmapped;
		entry->was_unmapped = !is_mapped;
		mapped += is_mapped;
	}
	for (guint index = 0; index < gone->len; index++) {
		const struct entry *entry = gone->pdata[index];

		/* Stacks with this name must get new ids before other code comes to its address. */
		map->replaced |= entry->used;
		g_tree_remove(map->entries, GSIZE_TO_POINTER(entry->start));
	}
	map->sweep_entries = 2 * mapped + SWEEP_MIN_ENTRIES;
}

const char *perf_map_find(struct perf_map *map, uint64_t address, uint64_t *start)
{
	struct entry *entry = entry_up_to(map, address);

	if (!entry || address >= entry->end || !entry->name[0])
		return NULL;
	entry->used = true;
	*start = entry->start;
	return entry->name;
}

bool perf_map_is_empty(const struct perf_map *map)
{
	return !g_tree_nnodes(map->entries);
}
