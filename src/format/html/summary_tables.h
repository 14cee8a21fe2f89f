/* A trace's part of the page's data. web/sheets.js reads it. */
#pragma once

#include "format/formats.h"
#include "format/output/json_text.h"

struct json_object *html_sheets_describe(const struct report_options *options,
					 const struct recording *recording);

/* Rows of time, live bytes and resident bytes. */
struct json_object *html_sheets_describe_memory(const struct recording *recording);
