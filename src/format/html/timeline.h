/* Embeds a timeline in the HTML page. web/timeline_data.js reads it. */
#pragma once

#include <stdio.h>

#include "format/output/json_text.h"
#include "format/output/tree.h"

/* Adds the waits' stacks to `tree`, after tree_begin(). Returns new JSON of threads and counts. */
struct json_object *html_timeline_json(struct tree *tree, const struct recording *recording);

/* Writes the intervals, spans and waits. `numbers` maps each node id to its id in the page. */
void html_timeline_write(struct tree *tree, const struct recording *recording,
			 const uint32_t *numbers, FILE *file);
