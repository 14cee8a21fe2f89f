#include "base/snapshot.h"

#include <glib.h>
#include <string.h>

struct piece {
	uint64_t address;
	size_t size;
	size_t at; /* the offset in `bytes` */
};

struct snapshot {
	GArray *pieces;
	GByteArray *bytes;
};

struct snapshot *snapshot_new(void)
{
	struct snapshot *snapshot = g_new(struct snapshot, 1);

	snapshot->pieces = g_array_new(false, false, sizeof(struct piece));
	snapshot->bytes = g_byte_array_new();
	return snapshot;
}

void snapshot_free(struct snapshot *snapshot)
{
	g_array_unref(snapshot->pieces);
	g_byte_array_unref(snapshot->bytes);
	g_free(snapshot);
}

void snapshot_clear(struct snapshot *snapshot)
{
	g_array_set_size(snapshot->pieces, 0);
	g_byte_array_set_size(snapshot->bytes, 0);
}

void snapshot_add(struct snapshot *snapshot, uint64_t address, const void *bytes, size_t size)
{
	GArray *pieces = snapshot->pieces;
	struct piece *last =
		pieces->len ? &g_array_index(pieces, struct piece, pieces->len - 1) : NULL;
	struct piece piece = { address, size, snapshot->bytes->len };

	if (last && last->address + last->size == address)
		last->size += size;
	else
		g_array_append_val(pieces, piece);
	g_byte_array_append(snapshot->bytes, bytes, size);
}

bool snapshot_read(const struct snapshot *snapshot, void *to, size_t size, uint64_t address)
{
	for (guint index = snapshot->pieces->len; index--;) {
		const struct piece *piece = &g_array_index(snapshot->pieces, struct piece, index);
		uint64_t offset = address - piece->address;

		if (offset <= piece->size && size <= piece->size - offset) {
			memcpy(to, snapshot->bytes->data + piece->at + offset, size);
			return true;
		}
	}
	return false;
}

void snapshot_for_each(const struct snapshot *snapshot, snapshot_callback *callback, void *context)
{
	for (guint index = 0; index < snapshot->pieces->len; index++) {
		const struct piece *piece = &g_array_index(snapshot->pieces, struct piece, index);

		callback(context, piece->address, snapshot->bytes->data + piece->at, piece->size);
	}
}
