/* Summary tables as JSON for web/summary_tables.js. The caller owns the results. */
#pragma once

#include "format/formats.h"
#include "format/output/json_text.h"

struct json_object *html_summary_tables_json(const struct report_options *options,
					     const struct recording *recording);

/* Rows of time, live bytes and resident bytes, for web/memory.js. */
struct json_object *html_memory_json(const struct recording *recording);
