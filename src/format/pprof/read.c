/* Reads pprof profiles. A sample has a value for each sample type, of which one is imported. */

#include "format/input/frame_parser.h"
#include "format/input/readers.h"
#include "recording/text/label.h"
#include <pprof.pb-c.h>

#define INLINE_DEPTH_MAX 1000
/* Strings are truncated to this, because any number of frames can share one name. */
#define STRING_MAX_BYTES 16384
/* Limits on the decoder's memory: two bytes of protobuf can decode to a struct of a hundred. */
#define DECODED_MAX_BYTES (2ULL << 30)
#define DECODED_BASE_BYTES (16U << 20)
#define DECODED_RATIO_MAX 32
#define ALLOCATION_OVERHEAD_BYTES 16

struct reader {
	const Pprof__Profile *profile;
	struct recording *recording;
	GPtrArray *strings;
	GHashTable *mappings, *functions; /* by id */
	GHashTable *frames; /* by the id of a location */
	struct frame_parser *parser;
	GHashTable *wakers; /* by the label's text: a GArray of its frames */
	bool is_rbspy;
	bool broken; /* the profile is malformed, as by a dangling id or string index */
};

static const char *string_at(struct reader *reader, int64_t index)
{
	reader->broken |= (uint64_t)index >= reader->strings->len;
	return reader->broken ? "" : reader->strings->pdata[index];
}

static const char *string_or_null(struct reader *reader, int64_t index)
{
	return *string_at(reader, index) ? string_at(reader, index) : NULL;
}

static bool has_type(struct reader *reader, const Pprof__ValueType *value, const char *type)
{
	return value && g_str_equal(string_at(reader, value->type), type);
}

static uint64_t nanoseconds_in(const char *unit)
{
	static const char *const units[] = { "nanoseconds", "microseconds", "milliseconds",
					     "seconds" };
	uint64_t scale = 1;

	for (size_t index = 0; index < G_N_ELEMENTS(units); index++, scale *= 1000)
		if (g_str_equal(unit, units[index]))
			return scale;
	return 0;
}

/* Picks the sample type. "samples" is preferred to "cpu", since a count's noise is known. */
static bool choose_value(struct reader *reader, const char *wanted, size_t *column, GError **error)
{
	const Pprof__Profile *profile = reader->profile;
	const char *usual = string_or_null(reader, profile->default_sample_type);
	const char *name = wanted ?: usual && !g_str_equal(usual, "cpu") ? usual : "samples";
	g_autoptr(GString) all = g_string_new(NULL);

	for (*column = 0; *column < profile->n_sample_type; ++*column) {
		if (has_type(reader, profile->sample_type[*column], name))
			return true;
		if (all->len < STRING_MAX_BYTES)
			g_string_append_printf(
				all, "%s%s", all->len ? ", " : "",
				string_at(reader, profile->sample_type[*column]->type));
	}
	--*column;
	if (wanted)
		input_error(error, "it has no values called '%s'\nGive --value one of %s.", wanted,
			    all->str);
	return !wanted;
}

static void read_metadata(struct reader *reader, const Pprof__ValueType *value)
{
	const Pprof__Profile *profile = reader->profile;
	struct metadata *metadata = &reader->recording->metadata;
	const char *unit = string_at(reader, value->unit);
	bool is_count = g_str_equal(unit, "count") || !*unit;
	g_autofree char *words =
		g_strjoin(" ", string_at(reader, value->type), is_count ? NULL : unit, NULL);

	recording_set_unit_by_name(reader->recording, words);
	metadata->start_unix_ns = MAX(profile->time_nanos, 0);
	metadata->duration_ns = MAX(profile->duration_nanos, 0);
	metadata->period_ns = nanoseconds_in(unit);
	if (has_type(reader, value, "samples") && profile->period_type && profile->period > 0 &&
	    profile->period <= G_MAXUINT32)
		metadata->period_ns = profile->period *
				      nanoseconds_in(string_at(reader, profile->period_type->unit));
}

/* Infers the frame's kind from its mapping's name; see mapping_name() in write.c. */
static void set_kind(struct frame *frame, const char *mapping)
{
	const char *slash = strrchr(mapping, '/');

	if (g_str_has_prefix(mapping, "[kernel") || g_str_has_suffix(mapping, "vmlinux")) {
		frame->kind = FRAME_KERNEL;
		frame->module = "kernel";
		return;
	}
	guess_frame_kind(frame);
	if (mapping[0] == '[' && g_str_has_suffix(mapping, "]")) {
		g_autofree char *name = g_strndup(mapping + 1, strlen(mapping) - 2);

		if (frame_set_kind_by_name(frame, name, language_by_name(name)))
			return;
	}
	if (frame->kind == FRAME_NATIVE && *mapping)
		frame->module = slash ? slash + 1 : mapping;
}

/* rbspy's files name no producer. They have no mappings, one value, and a "thread_id" label. */
static bool is_rbspy(struct reader *reader)
{
	const Pprof__Profile *profile = reader->profile;

	return !profile->n_mapping && profile->n_sample_type == 1 &&
	       has_type(reader, profile->sample_type[0], "wall") &&
	       g_ptr_array_find_with_equal_func(reader->strings, "thread_id", g_str_equal, NULL);
}

/* As in rbspy's folded stacks: all frames are a script's, and a method in C has no file. */
static void set_rbspy_kind(struct frame *frame)
{
	frame->kind = FRAME_SCRIPT;
	frame->language = language_by_dialect(DIALECT_RBSPY);
	if (!g_strcmp0(frame->file, "(unknown)") || !g_strcmp0(frame->file, "unknown")) {
		frame->file = NULL;
		frame->line = 0;
	}
}

/* A mapping with neither addresses nor a build id only names a module or a kind of frames. */
static uint32_t add_frame(struct reader *reader, const struct frame *frame,
			  const Pprof__Mapping *mapping)
{
	if (!mapping || (frame->kind != FRAME_NATIVE && frame->kind != FRAME_KERNEL))
		return recording_add_frame(reader->recording, frame);

	struct file_mapping file = { .path = string_at(reader, mapping->filename),
				     .build_id = string_or_null(reader, mapping->build_id),
				     .start = mapping->memory_start,
				     .end = mapping->memory_limit,
				     .offset = mapping->file_offset };
	struct frame mapped = *frame;

	if (*file.path && (file.build_id || file.start < file.end))
		mapped.mapping = &file;
	return recording_add_frame(reader->recording, &mapped);
}

static uint32_t add_unsymbolized(struct reader *reader, const Pprof__Location *location,
				 const Pprof__Mapping *mapping, const char *path)
{
	struct frame frame = { .name = "" };

	set_kind(&frame, path);

	g_autofree char *name =
		mapping && frame.module
			? g_strdup_printf("[%s+0x%" G_GINT64_MODIFIER "x]", frame.module,
					  location->address - mapping->memory_start +
						  mapping->file_offset)
			: g_strdup(FRAME_NAME_UNKNOWN);

	frame.name = name;
	return add_frame(reader, &frame, mapping);
}

/* Returns the location's innermost frame; `inlined_in` links it to the outer ones. */
static uint32_t add_location(struct reader *reader, const Pprof__Location *location)
{
	const Pprof__Mapping *mapping =
		g_hash_table_lookup(reader->mappings, GSIZE_TO_POINTER(location->mapping_id));
	const char *path = mapping ? string_at(reader, mapping->filename) : "";
	uint32_t outer = 0;

	reader->broken |= location->n_line > INLINE_DEPTH_MAX;
	for (size_t index = location->n_line; index-- && !reader->broken;) {
		const Pprof__Line *line = location->line[index];
		const Pprof__Function *function =
			g_hash_table_lookup(reader->functions, GSIZE_TO_POINTER(line->function_id));

		if (!function) {
			reader->broken = true;
			break;
		}

		struct frame frame = {
			.name = string_or_null(reader, function->name)
					?: string_or_null(reader, function->system_name) ?: FRAME_NAME_UNKNOWN,
			.file = string_or_null(reader, function->filename),
			.line = CLAMP(line->line, 0, G_MAXINT32),
			.inlined_in = outer,
		};

		set_kind(&frame, path);
		if (reader->is_rbspy)
			set_rbspy_kind(&frame);
		outer = add_frame(reader, &frame, mapping) + 1;
	}
	return outer ? outer - 1 : add_unsymbolized(reader, location, mapping, path);
}

static uint32_t add_thread(struct reader *reader, const Pprof__Sample *sample)
{
	static const char *const names[] = { "thread", "thread_name", "thread name", "comm", NULL };
	struct thread thread = { "" };

	for (size_t index = 0; index < sample->n_label; index++) {
		const Pprof__Label *label = sample->label[index];
		const char *key = string_at(reader, label->key);
		int32_t number = (int32_t)CLAMP(label->num, 0, G_MAXINT32);

		if (g_strv_contains(names, key))
			thread.name = string_at(reader, label->str);
		else if (g_str_equal(key, LABEL_SCRIPT_NAME_KEY))
			thread.script_name = string_or_null(reader, label->str);
		else if (g_str_equal(key, "pid"))
			thread.pid = number;
		else if (g_str_equal(key, "tid"))
			thread.tid = number;
	}
	return recording_add_thread(reader->recording, &thread);
}

static const GArray *waker_frames(struct reader *reader, const char *folded)
{
	GArray *frames = g_hash_table_lookup(reader->wakers, folded);

	if (frames)
		return frames;

	g_auto(GStrv) fields = g_strsplit(folded, ";", -1);

	frames = g_array_new(false, false, sizeof(uint32_t));
	for (char **field = fields; *field; field++) {
		uint32_t frame = frame_parser_add(reader->parser, reader->recording, *field, false);

		g_array_append_val(frames, frame);
	}
	g_hash_table_insert(reader->wakers, (char *)folded, frames);
	return frames;
}

/* Appends the waker's frames, which write.c stores in a label, to the waiter's stack. */
static uint32_t add_waker(struct reader *reader, const Pprof__Sample *sample, uint32_t stack)
{
	for (size_t index = 0; index < sample->n_label; index++) {
		const char *folded = string_at(reader, sample->label[index]->str);

		if (!g_str_equal(string_at(reader, sample->label[index]->key), LABEL_WAKER_KEY) ||
		    !g_str_has_prefix(folded, "[woken by "))
			continue;

		const GArray *frames = waker_frames(reader, folded);

		for (guint at = 0; at < frames->len; at++)
			stack = recording_add_stack(reader->recording, stack,
						    g_array_index(frames, uint32_t, at));
		break;
	}
	return stack;
}

static bool add_sample(struct reader *reader, const Pprof__Sample *from, size_t column,
		       GError **error)
{
	struct recording *recording = reader->recording;
	struct sample sample = { .count = column < from->n_value ? from->value[column] : 0 };

	reader->broken |= from->n_value != reader->profile->n_sample_type;
	if (sample.count > RECORDING_COUNT_MAX - recording->reported)
		return input_error(
			error,
			"its values are negative, or add up to over 2^53\n"
			"If it is a difference of two profiles, give transect diff those two.");
	if (from->n_location_id > DEPTH_MAX_FRAMES)
		return depth_refuse(error);
	for (size_t index = from->n_location_id; index-- && sample.count && !reader->broken;) {
		void *frame;

		if (g_hash_table_lookup_extended(reader->frames,
						 GSIZE_TO_POINTER(from->location_id[index]), NULL,
						 &frame))
			sample.stack = recording_add_stack(recording, sample.stack,
							   GPOINTER_TO_UINT(frame));
		else
			reader->broken = true;
	}
	if (sample.count) {
		sample.thread = add_thread(reader, from);
		sample.stack = add_waker(reader, from, sample.stack);
		recording_add_sample(recording, &sample);
	}
	return true;
}

static bool read_profile(struct reader *reader, const char *value, GError **error)
{
	const Pprof__Profile *profile = reader->profile;
	size_t column;

	for (size_t index = 0; index < profile->n_string_table; index++) {
		const ProtobufCBinaryData *string = &profile->string_table[index];

		g_ptr_array_add(reader->strings, g_strndup(string->len ? (char *)string->data : "",
							   MIN(string->len, STRING_MAX_BYTES)));
	}
	reader->is_rbspy = is_rbspy(reader);
	for (size_t index = 0; index < profile->n_mapping; index++)
		g_hash_table_insert(reader->mappings, GSIZE_TO_POINTER(profile->mapping[index]->id),
				    profile->mapping[index]);
	for (size_t index = 0; index < profile->n_function; index++)
		g_hash_table_insert(reader->functions,
				    GSIZE_TO_POINTER(profile->function[index]->id),
				    profile->function[index]);
	for (size_t index = 0; index < profile->n_location; index++)
		g_hash_table_insert(
			reader->frames, GSIZE_TO_POINTER(profile->location[index]->id),
			GUINT_TO_POINTER(add_location(reader, profile->location[index])));
	if (!choose_value(reader, reader->broken ? NULL : value, &column, error))
		return false;
	read_metadata(reader, profile->sample_type[column]);
	for (size_t index = 0; index < profile->n_sample; index++)
		if (!add_sample(reader, profile->sample[index], column, error))
			return false;
	if (reader->broken)
		input_error(
			error,
			"the pprof profile refers to names, functions or locations that it lacks\n"
			"It may be truncated. Copy it again, as binary.");
	return !reader->broken;
}

static void *allocate(void *context, size_t size)
{
	int64_t *room = context;

	*room -= (int64_t)size + ALLOCATION_OVERHEAD_BYTES;
	return *room >= 0 ? g_malloc(size) : NULL;
}

static void release(void *context, void *block)
{
	g_free(block);
}

bool pprof_read(const uint8_t *bytes, size_t size, const struct import_options *options,
		struct recording *recording, GError **error)
{
	int64_t room =
		(int64_t)MIN(DECODED_BASE_BYTES + size * DECODED_RATIO_MAX, DECODED_MAX_BYTES);
	ProtobufCAllocator allocator = { .alloc = allocate,
					 .free = release,
					 .allocator_data = &room };
	Pprof__Profile *profile = pprof__profile__unpack(&allocator, size, bytes);
	g_autoptr(GPtrArray) strings = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GHashTable) mappings = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) functions = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) frames = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) wakers =
		g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
	struct reader reader = {
		profile, recording, strings, mappings, functions, frames, frame_parser_new(NULL),
		wakers
	};
	bool done = profile && profile->n_sample_type && profile->n_string_table &&
		    read_profile(&reader, options->value, error);

	if (room < 0)
		input_error(error,
			    "as a pprof profile, it decodes to over 2 GB, or to over 32 times its "
			    "size\nMake a smaller one, or convert it to folded stacks.");
	frame_parser_free(reader.parser);
	pprof__profile__free_unpacked(profile, &allocator);
	return done;
}
