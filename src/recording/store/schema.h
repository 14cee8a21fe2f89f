/* The layout of a .transect file. docs/recording.md describes its public views. */
#pragma once

#include <stdbool.h>

/* "TRSC" */
#define SCHEMA_APPLICATION_ID 0x54525343
#define SCHEMA_VERSION 2

/* Makes the private tables and the public views. */
extern const char schema_sql[];

struct schema_view {
	const char *name; /* NULL ends the list */
	bool needs_samples; /* it needs samples, stacks or frames: most of a recording */
};

extern const struct schema_view schema_views[];

/* NULL if there is no such view. */
const struct schema_view *schema_find_view(const char *name);
