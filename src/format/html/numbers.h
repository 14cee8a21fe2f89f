/* Lists of numbers in the page: seven bits at a time, the lowest first, in base64. */
#pragma once

#include <glib.h>
#include <stdint.h>
#include <stdio.h>

struct html_numbers {
	FILE *file;
	GString *bytes;
};

/* Starts an element with this id. */
struct html_numbers html_numbers_begin(const char *id, FILE *file);
void html_numbers_add(struct html_numbers *numbers, uint64_t number);
void html_numbers_end(struct html_numbers *numbers);
