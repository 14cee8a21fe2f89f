#include "recording/text/metadata.h"

#include "recording/view.h"

enum type {
	TEXT,
	NUMBER,
	SMALL_NUMBER,
	FLAG,
	FRAMES,
	KIND,
	UNIT,
	TRACED,
};

#define FIELD(name, type)                                                                          \
	{                                                                                          \
#name, type, offsetof(struct metadata, name)                                       \
	}

static const struct field {
	const char *key;
	enum type type;
	size_t offset;
} fields[] = {
	{ "command", KIND },
	FIELD(target, TEXT),
	FIELD(command_line, TEXT),
	FIELD(target_arguments, TEXT),
	FIELD(heading, TEXT),
	FIELD(host, TEXT),
	FIELD(kernel, TEXT),
	FIELD(version, TEXT),
	FIELD(start_unix_ns, NUMBER),
	FIELD(duration_ns, NUMBER),
	FIELD(complete, FLAG),
	FIELD(whole_run, FLAG),
	{ "unit", UNIT },
	FIELD(event, TEXT),
	FIELD(period_ns, NUMBER),
	FIELD(slice_ns, NUMBER),
	FIELD(taken, NUMBER),
	FIELD(counted_in_kernel, NUMBER),
	FIELD(spent_in_kernel_ns, NUMBER),
	FIELD(min_wait_ns, NUMBER),
	{ "traced", TRACED },
	FIELD(min_slice_ns, NUMBER),
	FIELD(sample_bytes, NUMBER),
	FIELD(peak_ns, NUMBER),
	FIELD(filter, TEXT),
	FIELD(filtered_out, NUMBER),
	FIELD(from_ns, NUMBER),
	FIELD(to_ns, NUMBER),
	FIELD(view.frames, FRAMES),
	FIELD(view.no_lines, FLAG),
	FIELD(view.delimited, FLAG),
	FIELD(view.annotated, FLAG),
	FIELD(view.addresses, FLAG),
	FIELD(view.by_stack, FLAG),
	FIELD(view.depth, SMALL_NUMBER),
	FIELD(view.top, SMALL_NUMBER),
	FIELD(view.own, TEXT),
	FIELD(view.hide, TEXT),
};

/* Indexed by the bit numbers of enum traced_flags. */
static const char *const traced_names[] = { "calls",   "lines", "gc",	      "objects",
					    "imports", "flow",	"slower-than" };

static enum recording_kind kind_by_name(const char *name)
{
	enum recording_kind kind = RECORDING_KINDS - 1;

	while (kind != RECORDING_IMPORTED && g_strcmp0(name, recording_kind_name(kind)) != 0)
		kind--;
	return kind;
}

static unsigned int traced_by_names(const char *names)
{
	unsigned int flags = 0;

	for (size_t bit = 0; names && bit < G_N_ELEMENTS(traced_names); bit++)
		flags |= strstr(names, traced_names[bit]) ? 1U << bit : 0;
	return flags;
}

char *metadata_name_traced(unsigned int flags, const char *prefix, const char *separator)
{
	GString *names = g_string_new(NULL);

	for (size_t bit = 0; bit < G_N_ELEMENTS(traced_names); bit++)
		if (flags >> bit & 1)
			g_string_append_printf(names, "%s%s%s", names->len ? separator : "", prefix,
					       traced_names[bit]);
	return g_string_free(names, false);
}

static const char *intern_traced(unsigned int flags)
{
	g_autofree char *names = metadata_name_traced(flags, "", " ");

	return g_intern_string(names);
}

bool metadata_get(const struct metadata *metadata, size_t index, struct metadata_value *value)
{
	if (index >= G_N_ELEMENTS(fields))
		return false;

	const struct field *field = &fields[index];
	const void *at = (const char *)metadata + field->offset;

	*value =
		(struct metadata_value){ field->key, field->type == TEXT || field->type >= FRAMES };
	switch (field->type) {
	case TEXT:
		value->text = *(const char *const *)at;
		break;
	case NUMBER:
		value->number = *(const uint64_t *)at;
		break;
	case SMALL_NUMBER:
		value->number = *(const uint32_t *)at;
		break;
	case FLAG:
		value->number = *(const bool *)at;
		break;
	case FRAMES:
		value->text = view_frames_name(*(const enum view_frames *)at);
		break;
	case KIND:
		value->text = recording_kind_name(metadata->kind);
		break;
	case UNIT:
		value->text = metadata->unit.name;
		break;
	case TRACED:
		if (metadata->kind == RECORDING_TRACE)
			value->text = intern_traced(metadata->traced_flags);
	}
	return true;
}

static bool set_field(struct recording *recording, const struct field *field,
		      const struct metadata_value *value)
{
	void *at = (char *)&recording->metadata + field->offset;

	switch (field->type) {
	case TEXT:
		if (value->text)
			*(const char **)at = recording_string(recording, value->text);
		return true;
	case NUMBER:
		*(uint64_t *)at = value->number;
		return !value->is_text && value->number <= G_MAXINT64;
	case SMALL_NUMBER:
		*(uint32_t *)at = value->number;
		return !value->is_text && value->number <= G_MAXINT32;
	case FLAG:
		*(bool *)at = value->number;
		return !value->is_text;
	case KIND:
		recording->metadata.kind = kind_by_name(value->text);
		return true;
	case UNIT:
		if (value->text)
			recording_set_unit_by_name(recording, value->text);
		return true;
	case TRACED:
		recording->metadata.traced_flags = traced_by_names(value->text);
		return true;
	default:
		return value->text && view_frames_by_name(value->text, at);
	}
}

bool metadata_set(struct recording *recording, const struct metadata_value *value)
{
	for (size_t index = 0; index < G_N_ELEMENTS(fields); index++)
		if (g_str_equal(value->key, fields[index].key))
			return set_field(recording, &fields[index], value);
	return true;
}

void metadata_copy(struct recording *recording, const struct metadata *metadata)
{
	struct metadata_value value;

	for (size_t index = 0; metadata_get(metadata, index, &value); index++)
		set_field(recording, &fields[index], &value);
	recording->metadata.guess = metadata->guess;
	recording->metadata.view.hide_pattern = metadata->view.hide_pattern;
	recording_set_view(recording, &recording->metadata.view);
}
