/* Strings, numbers and sequences. Dicts are in dicts.c. */
#include "runtime/python/objects/reader_private.h"

#include "runtime/python/text.h"

#define UTF8_MAX_BYTES 4

struct python_reader python_reader_of(const struct live_runtime *live)
{
	const struct python_version *version = ((const struct python *)live->runtime)->version;

	return (struct python_reader){
		.memory = live->memory,
		.layout = &version->layout,
		.objects = python_object_layout_find(version->minor, version->free_threaded),
		.runtime = STORED_AS(const struct python_process, live->process->data)->runtime,
	};
}

static u64 length_of(const struct python_reader *reader, u64 object)
{
	return word_at(reader, object + reader->layout->object.length);
}

char *python_read_str(const struct python_reader *reader, u64 object, size_t length_max)
{
	const struct python_layout *layout = reader->layout;
	u64 length = length_of(reader, object);
	u8 state = (u8)word_at(reader, object + layout->string.state) >> layout->string.state_shift;
	size_t width = state & PYTHON_STRING_KIND_MASK;

	/* Only an instance of a subclass is not compact. */
	if (length > length_max || !(type_flags_of(reader, object) & PYTHON_IS_STR) ||
	    !(state & PYTHON_STRING_COMPACT) || (width != 1 && width != 2 && width != 4))
		return NULL;

	u64 data = object + (state & PYTHON_STRING_ASCII ? layout->string.ascii_data
							 : layout->string.compact_data);
	g_autofree u8 *characters = g_malloc((length + 1) * width);

	/* Every str ends with a NUL, which memory that was reused meanwhile may lack. */
	if (!page_cache_read(reader->memory, characters, (length + 1) * width, data) ||
	    memcmp(characters + length * width, &(u32){ 0 }, width) != 0)
		return NULL;

	size_t size = length * UTF8_MAX_BYTES + PYTHON_TEXT_SPARE_BYTES;
	char *text = g_malloc(size);

	python_text_encode(characters, length, width, text, size);
	return text;
}

bool python_str_equals(const struct python_reader *reader, u64 object, const char *text, u64 length)
{
	g_autofree char *found = length_of(reader, object) == length
					 ? python_read_str(reader, object, length)
					 : NULL;

	return found && g_str_equal(found, text);
}

bool python_read_int(const struct python_reader *reader, u64 object, s64 *value)
{
	u64 size = length_of(reader, object);
	bool is_tagged = reader->objects->has_tagged_ints;
	bool is_negative = is_tagged ? size & PYTHON_INT_NEGATIVE : (s64)size < 0;
	u64 count = is_tagged ? size >> PYTHON_INT_TAG_BITS : is_negative ? -size : size;
	u32 digits[2] = { 0 };

	if (!(type_flags_of(reader, object) & PYTHON_IS_INT) || count > G_N_ELEMENTS(digits) ||
	    !page_cache_read(reader->memory, digits, count * sizeof(*digits),
			     object + reader->objects->header + PYTHON_INT_DIGITS) ||
	    (digits[0] | digits[1]) >> PYTHON_DIGIT_BITS)
		return false;
	*value = ((s64)digits[1] << PYTHON_DIGIT_BITS | digits[0]) * (is_negative ? -1 : 1);
	return true;
}

struct python_sequence python_open_sequence(const struct python_reader *reader, u64 object)
{
	u64 flags = type_flags_of(reader, object), count = length_of(reader, object);

	if (flags & PYTHON_IS_LIST)
		return (struct python_sequence){ field_of(reader, object, PYTHON_LIST_ITEMS),
						 count };
	if (flags & PYTHON_IS_TUPLE)
		return (struct python_sequence){ object + reader->objects->tuple_items, count };
	return (struct python_sequence){ 0 };
}

u64 python_sequence_item(const struct python_reader *reader, struct python_sequence sequence,
			 u64 index)
{
	return index < sequence.count ? word_at(reader, sequence.items + index * sizeof(u64)) : 0;
}
