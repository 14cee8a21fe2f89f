/*
 * Writes pprof's gzipped protocol buffer. A frame is a Location, with its inlined callers as Lines.
 * A waker is a label, since pprof counts every Location of a sample in flat or cum.
 */
#define ZLIB_CONST
#include <zlib.h>

#include "format/formats.h"
#include "format/output/describe.h"
#include "format/output/stable_text.h"
#include "recording/heap.h"
#include "recording/intern/keys.h"
#include "recording/pair.h"
#include "recording/transform/range.h"
#include "recording/transform/sums.h"
#include <pprof.pb-c.h>

#define GZIP_WINDOW_BITS (MAX_WBITS + 16)
#define GZIP_MEMORY_LEVEL 8

struct builder {
	const struct view *view;
	const struct recording *recording;
	GPtrArray *owned; /* every allocation that the protobuf messages point to */
	GArray *strings;
	GPtrArray *mappings, *locations, *functions, *samples;
	GHashTable *string_ids, *mapping_ids, *function_ids;
	uint64_t *location_ids; /* by frame, and then for view_no_frames; 0 until made */
	const Pprof__Sample **earlier; /* by stack: an earlier sample, to share its locations */
	bool few_label_values;
};

static void *keep(struct builder *builder, const void *data, size_t size)
{
	void *copy = g_memdup2(data, size);

	g_ptr_array_add(builder->owned, copy);
	return copy;
}

#define KEEP(builder, value) ((typeof(value) *)keep(builder, &(value), sizeof(value)))

/* The string must outlive the builder. */
static int64_t string_id(struct builder *builder, const char *string)
{
	string = string ?: "";

	guint id = key_number(builder->string_ids, string);

	if (id == builder->strings->len)
		g_array_append_vals(builder->strings,
				    &(ProtobufCBinaryData){ strlen(string), (uint8_t *)string }, 1);
	return id;
}

/* set_kind() in read.c recovers a frame's kind from these names. */
static const char *mapping_name(struct builder *builder, const struct frame *frame)
{
	if (frame->kind == FRAME_KERNEL)
		return "[kernel.kallsyms]";
	if (frame->kind == FRAME_NATIVE && frame->mapping)
		return frame->mapping->path;
	if (frame->kind == FRAME_NATIVE && frame->module)
		return frame->module;

	char *name = g_strdup_printf("[%s]", frame_kind_name(frame));

	g_ptr_array_add(builder->owned, name);
	return name;
}

/* A frame without a mapping of its own gets one that has only a name. */
static uint64_t mapping_id(struct builder *builder, const struct frame *frame)
{
	Pprof__Mapping mapping = PPROF__MAPPING__INIT;

	mapping.filename = string_id(builder, mapping_name(builder, frame));
	mapping.id = 1 + key_number(builder->mapping_ids,
				    pair_key(mapping.filename, intern_id(frame->mapping)));
	if (mapping.id <= builder->mappings->len)
		return mapping.id;
	if (frame->mapping) {
		mapping.build_id = string_id(builder, frame->mapping->build_id);
		mapping.memory_start = frame->mapping->start;
		mapping.memory_limit = frame->mapping->end;
		mapping.file_offset = frame->mapping->offset;
	}
	/* Without these flags, pprof would look for the binary and symbolize again. */
	mapping.has_functions = mapping.has_filenames = true;
	mapping.has_line_numbers = mapping.has_inline_frames = true;
	g_ptr_array_add(builder->mappings, KEEP(builder, mapping));
	return mapping.id;
}

static uint64_t function_id(struct builder *builder, const struct frame *frame)
{
	Pprof__Function function = PPROF__FUNCTION__INIT;

	/* With a system_name, pprof would treat "<module>" as a C++ template, and strip it. */
	function.name = string_id(builder, view_frame_name(builder->view, frame));
	function.filename = string_id(builder, frame->file);
	function.id =
		1 + key_number(builder->function_ids, pair_key(function.name, function.filename));
	if (function.id > builder->functions->len)
		g_ptr_array_add(builder->functions, KEEP(builder, function));
	return function.id;
}

static const struct frame *inlined_caller(const struct builder *builder, const struct frame *frame)
{
	return frame->inlined_in ? recording_frame(builder->recording, frame->inlined_in - 1)
				 : NULL;
}

static uint64_t add_location(struct builder *builder, const struct frame *frame)
{
	Pprof__Location location = PPROF__LOCATION__INIT;
	g_autoptr(GPtrArray) lines = g_ptr_array_new();

	location.id = builder->locations->len + 1;
	location.mapping_id = mapping_id(builder, frame);
	location.address = builder->view->addresses ? frame->address : 0;
	for (; frame; frame = inlined_caller(builder, frame)) {
		Pprof__Line line = PPROF__LINE__INIT;

		line.function_id = function_id(builder, frame);
		line.line = builder->view->no_lines ? 0 : frame->line;
		g_ptr_array_add(lines, KEEP(builder, line));
	}
	location.n_line = lines->len;
	location.line = keep(builder, lines->pdata, lines->len * sizeof(void *));
	g_ptr_array_add(builder->locations, KEEP(builder, location));
	return location.id;
}

static void append_location(struct builder *builder, Pprof__Sample *sample, uint32_t id,
			    const struct frame *frame)
{
	builder->location_ids[id] = builder->location_ids[id] ?: add_location(builder, frame);
	sample->location_id[sample->n_location_id++] = builder->location_ids[id];
}

static void set_locations(struct builder *builder, Pprof__Sample *sample, const GArray *frames)
{
	const struct recording *recording = builder->recording;

	sample->n_location_id = 0;
	sample->location_id = g_new(uint64_t, frames->len + 1);
	g_ptr_array_add(builder->owned, sample->location_id);
	for (guint index = frames->len, covered = 0; index--;) {
		uint32_t id = g_array_index(frames, uint32_t, index);
		const struct frame *frame = recording_frame(recording, id);

		if (!covered)
			append_location(builder, sample, id, frame);
		covered = frame->inlined_in;
	}
	if (!frames->len)
		append_location(builder, sample, recording->frames->len, &view_no_frames);
}

/* The waker's marker and frames, folded; or NULL. The builder owns the text. */
static const char *format_waker(struct builder *builder, uint32_t stack)
{
	const struct recording *recording = builder->recording;

	if (builder->few_label_values || view_own_stack(recording, stack) == stack)
		return NULL;

	g_autoptr(GArray) frames = g_array_new(false, false, sizeof(uint32_t));
	g_autoptr(GString) text = g_string_new(NULL);
	void *known;

	view_stack(builder->view, recording, stack, frames);
	for (guint index = view_find_waker(recording, frames); index < frames->len; index++) {
		if (text->len)
			g_string_append_c(text, ';');
		label_append(builder->view,
			     recording_frame(recording, g_array_index(frames, uint32_t, index)),
			     ";", text);
	}
	if (g_hash_table_lookup_extended(builder->string_ids, text->str, &known, NULL))
		return known;
	return keep(builder, text->str, text->len + 1);
}

static void set_labels(struct builder *builder, Pprof__Sample *sample, const struct thread *thread,
		       int64_t block_bytes, const char *waker)
{
	const char *shown = thread_shown_name(thread);
	bool has_other_name = !g_str_equal(shown, thread->name);
	const struct {
		const char *key, *text;
		int64_t number;
	} wanted[] = { { "thread", thread->name },
		       { LABEL_SCRIPT_NAME_KEY,
			 has_other_name && !builder->few_label_values ? shown : NULL },
		       { "pid", "", thread->pid },
		       { "tid", "", thread->tid },
		       { "bytes", "", block_bytes },
		       { LABEL_WAKER_KEY, waker } };
	Pprof__Label *labels[G_N_ELEMENTS(wanted)];

	sample->n_label = 0;
	for (size_t index = 0; index < G_N_ELEMENTS(wanted); index++) {
		Pprof__Label label = PPROF__LABEL__INIT;

		label.str = string_id(builder, wanted[index].text);
		label.num = wanted[index].number;
		if (!label.str && !label.num)
			continue;
		label.key = string_id(builder, wanted[index].key);
		labels[sample->n_label++] = KEEP(builder, label);
	}
	sample->label = keep(builder, labels, sample->n_label * sizeof(*labels));
}

/* Adds a copy of `sample`, whose labels must already be set. */
static void add_sample(struct builder *builder, Pprof__Sample *sample, uint32_t stack,
		       const int64_t *values, size_t value_count)
{
	const Pprof__Sample **earlier = &builder->earlier[stack];

	if (*earlier) {
		sample->location_id = (*earlier)->location_id;
		sample->n_location_id = (*earlier)->n_location_id;
	} else {
		g_autoptr(GArray) frames = g_array_new(false, false, sizeof(uint32_t));

		view_stack(builder->view, builder->recording, stack, frames);
		set_locations(builder, sample, frames);
	}
	sample->n_value = value_count;
	sample->value = keep(builder, values, value_count * sizeof(*values));
	g_ptr_array_add(builder->samples, (void *)(*earlier = KEEP(builder, *sample)));
}

static Pprof__ValueType *value_type(struct builder *builder, const char *type, const char *unit)
{
	Pprof__ValueType value = PPROF__VALUE_TYPE__INIT;

	value.type = string_id(builder, type);
	value.unit = string_id(builder, unit);
	return KEEP(builder, value);
}

static void add_samples(struct builder *builder, Pprof__Profile *profile)
{
	const struct recording *recording = builder->recording;
	const struct metadata *metadata = &recording->metadata;
	g_autoptr(GArray) sums = sums_new(recording, (struct sums_grouping){ SUMS_BY_THREAD });
	struct unit unit = recording_unit(recording);
	char *type = g_strndup(unit.name, unit.type_length);
	Pprof__ValueType *types[] = {
		value_type(builder, type, unit.scale_name),
		value_type(builder, "cpu", "nanoseconds"),
	};
	Pprof__Sample sample = PPROF__SAMPLE__INIT;
	const char *last_waker = NULL;

	g_ptr_array_add(builder->owned, type);
	profile->sample_type = keep(builder, types, sizeof(types));
	profile->n_sample_type = recording_counts_samples(recording) && metadata->period_ns ? 2 : 1;
	profile->period_type = types[profile->n_sample_type - 1];
	profile->period = profile->n_sample_type == 2 ? (int64_t)metadata->period_ns : 1;
	for (guint index = 0; index < sums->len; index++) {
		const struct sample *sum = &g_array_index(sums, struct sample, index);
		int64_t values[] = { (int64_t)sum->count,
				     (int64_t)(sum->count * metadata->period_ns) };
		const char *waker = format_waker(builder, sum->stack);

		if (!index || sum->thread != sum[-1].thread || waker != last_waker)
			set_labels(builder, &sample, recording_thread(recording, sum->thread), 0,
				   waker);
		last_waker = waker;
		add_sample(builder, &sample, view_own_stack(recording, sum->stack), values,
			   profile->n_sample_type);
	}
}

/* The four sample types of Go's heap profiles, in Go's order; two more if the peak is chosen. */
static void add_allocations(struct builder *builder, Pprof__Profile *profile)
{
	const struct recording *recording = builder->recording;
	const GArray *rows = recording->trace.tables[TABLE_HEAP];
	enum heap_measure measure = heap_measure_of(recording);
	Pprof__ValueType *types[] = {
		value_type(builder, "alloc_objects", "count"),
		value_type(builder, "alloc_space", "bytes"),
		value_type(builder, "inuse_objects", "count"),
		value_type(builder, "inuse_space", "bytes"),
		value_type(builder, "peak_objects", "count"),
		value_type(builder, "peak_space", "bytes"),
	};
	Pprof__Sample sample = PPROF__SAMPLE__INIT;

	profile->sample_type = keep(builder, types, sizeof(types));
	profile->n_sample_type = measure == HEAP_PEAK_BYTES ? 6 : 4;
	profile->default_sample_type = types[2 * measure + 1]->type;
	profile->period_type = value_type(builder, "space", "bytes");
	profile->period = (int64_t)MAX(recording->metadata.sample_bytes, 1);
	for (guint index = 0; index < rows->len; index++) {
		const struct heap_row *row = &g_array_index(rows, struct heap_row, index);
		int64_t values[] = { row->allocated_count, row->allocated_bytes, row->live_count,
				     row->live_bytes,	   row->peak_count,	 row->peak_bytes };
		struct thread thread = heap_thread_of(row);

		set_labels(builder, &sample, &thread,
			   row->allocated_bytes / MAX(row->allocated_count, 1), NULL);
		add_sample(builder, &sample, row->stack, values, profile->n_sample_type);
	}
}

static void write_gzipped(const Pprof__Profile *profile, FILE *file)
{
	g_autofree uint8_t *packed = g_malloc(pprof__profile__get_packed_size(profile));
	size_t left = pprof__profile__pack(profile, packed);
	z_stream stream = { .next_in = packed };
	uint8_t chunk[1 << 16];
	int status = deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW_BITS,
				  GZIP_MEMORY_LEVEL, Z_DEFAULT_STRATEGY);

	while (status == Z_OK) {
		if (!stream.avail_in) {
			stream.avail_in = MIN(left, G_MAXINT32);
			left -= stream.avail_in;
		}
		stream.next_out = chunk;
		stream.avail_out = sizeof(chunk);
		status = deflate(&stream, left ? Z_NO_FLUSH : Z_FINISH);
		fwrite(chunk, 1, sizeof(chunk) - stream.avail_out, file);
	}
	if (status != Z_STREAM_END)
		g_error("cannot compress: %s", zError(status));
	deflateEnd(&stream);
}

static void write_profile(struct builder *builder, FILE *file)
{
	const struct metadata *metadata = &builder->recording->metadata;
	g_autoptr(GPtrArray) caveats = stable_text_warnings(builder->recording);
	g_autofree int64_t *comments = g_new(int64_t, caveats->len + 1);
	Pprof__Profile profile = PPROF__PROFILE__INIT;
	bool is_heap = recording_is(builder->recording, RECORDING_ALLOC);
	/* Allocation totals cover the whole capture, whatever the time range. */
	struct range covered = is_heap ? (struct range){ 0, metadata->duration_ns }
				       : range_of_recording(builder->recording);

	string_id(builder, "");
	profile.time_nanos =
		metadata->start_unix_ns ? (int64_t)(metadata->start_unix_ns + covered.from_ns) : 0;
	profile.duration_nanos = metadata->duration_ns ? (int64_t)range_length_ns(covered) : 0;
	/* pprof treats the first mapping as the main binary. */
	mapping_id(builder, &(struct frame){ .module = describe_title(builder->recording) });
	if (is_heap)
		add_allocations(builder, &profile);
	else
		add_samples(builder, &profile);
	for (; profile.n_comment < caveats->len; profile.n_comment++)
		comments[profile.n_comment] = string_id(builder, caveats->pdata[profile.n_comment]);
	profile.comment = comments;
	profile.sample = (void *)builder->samples->pdata;
	profile.n_sample = builder->samples->len;
	profile.mapping = (void *)builder->mappings->pdata;
	profile.n_mapping = builder->mappings->len;
	profile.location = (void *)builder->locations->pdata;
	profile.n_location = builder->locations->len;
	profile.function = (void *)builder->functions->pdata;
	profile.n_function = builder->functions->len;
	profile.string_table = (void *)builder->strings->data;
	profile.n_string_table = builder->strings->len;
	write_gzipped(&profile, file);
}

static void write_pprof(const struct report_options *options, const struct recording *recording,
			FILE *file)
{
	g_autoptr(GPtrArray) owned = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GArray) strings = g_array_new(false, false, sizeof(ProtobufCBinaryData));
	g_autoptr(GPtrArray) mappings = g_ptr_array_new(), locations = g_ptr_array_new();
	g_autoptr(GPtrArray) functions = g_ptr_array_new(), samples = g_ptr_array_new();
	g_autoptr(GHashTable) string_ids = g_hash_table_new(g_str_hash, g_str_equal);
	g_autoptr(GHashTable) mapping_ids = pair_table_new(), function_ids = pair_table_new();
	g_autofree uint64_t *location_ids = g_new0(uint64_t, recording->frames->len + 1);
	g_autofree const Pprof__Sample **earlier =
		g_new0(const Pprof__Sample *, recording->stacks->len);
	struct builder builder = { &options->view, recording,
				   owned,	   strings,
				   mappings,	   locations,
				   functions,	   samples,
				   string_ids,	   mapping_ids,
				   function_ids,   location_ids,
				   earlier,	   options->few_label_values };

	write_profile(&builder, file);
}

const struct format pprof_format = {
	.name = "pprof", .ending = ".pb.gz", .write = write_pprof, .traits = FORMAT_BINARY
};
