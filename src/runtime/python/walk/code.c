/* Computes the key of a PyCodeObject, and sends the names of new ones to user space. */
#include "runtime/python/walk/walk.h"

#define HASH_NOT_COMPUTED (~0ULL)
/* Enough for a header and most names. */
#define TEXT_FIRST_READ_BYTES 128

struct extent {
	u64 offset;
	u64 size;
};

WALK_INLINE u64 text_field(const struct walk *walk, u64 offset)
{
	return walk_field(walk->text, offset);
}

/* Reads the head of a str or bytes object into `text`. Returns how much was read, or 0. */
WALK_INLINE u64 read_text(struct walk *walk, u64 address, bool is_string, struct extent *data)
{
	const struct python_layout *layout = python_layout(walk);
	u64 header = is_string ? layout->string.ascii_data : layout->object.bytes_data;
	u64 size = PAGE_BYTES - address % PAGE_BYTES;

	if (size > TEXT_FIRST_READ_BYTES)
		size = TEXT_FIRST_READ_BYTES;
	if (size <= header)
		size = header + 1;
	if (!walk_read_block(walk, walk->text, WALK_OBJECT_BYTES, address, size))
		return 0;

	*data = (struct extent){ header, text_field(walk, layout->object.length) };
	if (is_string) {
		u64 state = text_field(walk, layout->string.state) >> layout->string.state_shift;

		if (!(state & PYTHON_STRING_ASCII)) {
			data->offset = layout->string.compact_data;
			data->size *= state & PYTHON_STRING_KIND_MASK;
		}
	}
	return size;
}

/* Hashes the contents of a str or bytes object; for a long one, its length and both ends. */
WALK_FUNCTION u64 python_text_digest(struct walk *walk, u64 address, int is_string)
{
	if (!walk)
		return 0;

	u64 digest = walk_recall(walk, address);
	struct extent data;

	if (digest)
		return digest;

	u64 have = read_text(walk, address, is_string, &data);

	if (!have)
		return 0;

	digest = text_field(walk, python_layout(walk)->string.hash);
	if (!is_string || digest == HASH_NOT_COMPUTED) {
		u64 tail = data.size < WALK_OBJECT_BYTES ? data.size : WALK_OBJECT_BYTES;

		digest = data.size;
		if (data.offset + data.size > have) {
			digest = walk_mix_text(walk, digest, data.offset, have - data.offset);
			if (!walk_read_block(walk, walk->text, WALK_OBJECT_BYTES,
					     address + data.offset + data.size - tail, tail))
				return 0;
			data.offset = 0;
		}
		digest = walk_mix_text(walk, digest, data.offset, tail);
	}
	return walk_remember(walk, address, digest);
}

/* Returns false if out of room. User space reads from the ELF file what is unreadable here. */
WALK_INLINE int python_keep_text(struct walk *walk, u64 address, int is_string)
{
	u64 limit = is_string ? PYTHON_STRING_MAX_BYTES : PYTHON_LINE_TABLE_MAX_BYTES;
	struct extent data;

	if (!read_text(walk, address, is_string, &data))
		return true;
	return walk_send_memory(walk, address,
				data.offset + (data.size < limit ? data.size : limit));
}

/* Distinguishes the code object in `walk->object` from others that have had its address. */
WALK_INLINE u64 python_code_fingerprint(struct walk *walk)
{
	const struct python_layout *layout = python_layout(walk);
	u64 name = walk_object_field(walk, layout->code.name);
	u64 line_table = walk_object_field(walk, layout->code.line_table);
	u64 hash = walk_mix(name, line_table);

	hash = walk_mix(hash, (u32)walk_object_field(walk, layout->code.first_line));
	if (layout->code.version) {
		u32 version = walk_object_field(walk, layout->code.version);

		if (version)
			return walk_mix(hash, version);
	}

	/* Without co_version, hash the contents, since even the pointers get reused. */
	u64 file = python_text_digest(walk, walk_object_field(walk, layout->code.file), true);

	hash = walk_mix(hash, walk_object_field(walk, layout->object.length));
	hash = walk_mix(walk_mix(hash, file), python_text_digest(walk, name, true));
	return walk_mix(hash, python_text_digest(walk, line_table, false));
}

WALK_INLINE bool describe(struct walk *walk, u64 key, u64 address)
{
	const struct python_layout *layout = python_layout(walk);

	return walk_send_memory(walk, address, layout->code.size) &&
	       python_keep_text(walk, walk_object_field(walk, layout->code.name), true) &&
	       python_keep_text(walk, walk_object_field(walk, layout->code.file), true) &&
	       python_keep_text(walk, walk_object_field(walk, layout->code.line_table), false) &&
	       walk_send_code(walk, key, address);
}

u64 python_code_key(struct walk *walk, u64 address)
{
	if (!walk)
		return 0;

	const struct python_layout *layout = python_layout(walk);
	u64 key = walk_recall(walk, address);

	if (key)
		return key;
	if (!walk_read_object(walk, address, layout->code.size) ||
	    walk_object_field(walk, layout->object.type) != python_process(walk)->code_type)
		return 0;

	key = walk_mix(walk_mix(walk->salt, address), python_code_fingerprint(walk)) | 1;
	if (!walk_code_is_known(walk, key) && !describe(walk, key, address))
		walk->incomplete = true;
	return walk_remember(walk, address, key);
}
