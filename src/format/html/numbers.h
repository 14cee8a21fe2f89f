/* Embeds lists of integers in the page, as LEB128 varints in base64. web/numbers.js reads them. */
#pragma once

#include <glib.h>
#include <stdint.h>
#include <stdio.h>

struct html_numbers {
	FILE *file;
	GString *bytes;
};

/* Opens a <script> element with this id. html_numbers_end() closes it and frees the buffer. */
struct html_numbers html_numbers_begin(const char *id, FILE *file);
void html_numbers_add(struct html_numbers *numbers, uint64_t number);
void html_numbers_end(struct html_numbers *numbers);
