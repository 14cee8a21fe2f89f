/* A timeline's part of the page's data. web/timeline_data.js reads it. */
#pragma once

#include <stdio.h>

#include "format/output/json_text.h"
#include "format/output/tree.h"

/* Adds the waits' stacks to the tree, which has begun with the recording, and describes the rest.
 */
struct json_object *html_timeline_describe(struct tree *tree, const struct recording *recording);

/* `numbers` is what the page calls each node of that tree. */
void html_timeline_write(struct tree *tree, const struct recording *recording,
			 const uint32_t *numbers, FILE *file);
