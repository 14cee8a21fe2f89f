/* A recording's warnings, with their levels, as web/warnings.js reads them. */
#pragma once

#include "format/output/json_text.h"
#include "recording/recording.h"

struct json_object *html_warnings_json(const struct recording *recording);
