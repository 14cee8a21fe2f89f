/* What a recording says about a scripting language. Outputs know a language by this alone. */
#pragma once

struct language {
	const char *name; /* in lower case, as the `kind` column of the public views has it */
	const char *title; /* as a person writes it */
	const char *color; /* of its frames in a flame graph, as "#rrggbb" */
	const char *lock_name; /* of the interpreter's global lock; NULL if it has none */
};
