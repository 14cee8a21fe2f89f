/* Summary tables as JSON for web/summary_data.js. The caller owns the results. */
#pragma once

#include "format/formats.h"
#include "format/output/json_text.h"
#include "format/output/tree.h"

/* Adds the rows' stacks to `tree`, and their nodes to `nodes`, an array of uint32_t. */
struct json_object *html_summary_tables_json(const struct report_options *options,
					     const struct recording *recording, struct tree *tree,
					     GArray *nodes);

/* Writes those nodes, each as the number that `numbers` has for it. */
void html_summary_nodes_write(const GArray *nodes, const uint32_t *numbers, FILE *file);

/* Rows of time, live bytes and resident bytes, for web/memory.js. */
struct json_object *html_memory_json(const struct recording *recording);
