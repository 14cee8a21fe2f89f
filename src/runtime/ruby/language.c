/* How Ruby appears in recordings. */
#include "runtime/languages.h"

const struct language ruby_language = {
	.name = "ruby",
	.title = "Ruby",
	.color = "#dc9396",
	.lock_name = "GVL",
};
