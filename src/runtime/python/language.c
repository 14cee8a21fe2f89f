/* How Python appears in recordings. */
#include "runtime/languages.h"

const struct language python_language = {
	.name = "python",
	.title = "Python",
	.color = "#7caff8",
	.lock_name = "GIL",
};
