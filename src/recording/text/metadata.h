/* The fields of struct metadata by name, as files store them. */
#pragma once

#include "recording/recording.h"

/* A field is text, or else a number. */
struct metadata_value {
	const char *key;
	bool is_text;
	const char *text; /* may be NULL */
	uint64_t number;
};

/* Returns false when `index` is past the last field. */
bool metadata_get(const struct metadata *metadata, size_t index, struct metadata_value *value);

/* Ignores a key that it does not know, and returns false for a value that the field cannot hold. */
bool metadata_set(struct recording *recording, const struct metadata_value *value);

void metadata_copy(struct recording *recording, const struct metadata *metadata);

/* Joins the names of enum traced_flags: "--" and " " give "--calls --gc". The caller frees it. */
char *metadata_name_traced(unsigned int flags, const char *prefix, const char *separator);
