/* The fields of struct about by name, as files store them. */
#pragma once

#include "recording/recording.h"

/* A field is text, or else a number. */
struct about_value {
	const char *key;
	bool is_text;
	const char *text; /* may be NULL */
	uint64_t number;
};

/* Returns false when `index` is past the last field. */
bool about_get(const struct about *about, size_t index, struct about_value *value);

/* Ignores a key that it does not know, and returns false for a value that the field cannot hold. */
bool about_set(struct recording *recording, const struct about_value *value);

void about_copy(struct recording *recording, const struct about *about);
