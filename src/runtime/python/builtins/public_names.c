#include "runtime/python/builtins/public_names.h"

#include <glib.h>
#include <stdbool.h>
#include <string.h>

#define NUMPY_FUNCTIONS                                                                            \
	"arange array asanyarray asarray ascontiguousarray asfortranarray bincount concatenate "   \
	"copyto count_nonzero dot empty empty_like frombuffer fromfile fromiter fromstring inner " \
	"interp lexsort packbits putmask unpackbits unravel_index vdot where zeros"

struct export
{
	const char *private_prefix, *public_prefix;
	const char *members; /* separated by spaces; "*" is any function with a public name */
};

/* The first row that matches applies. */
static const struct export exports[] = {
	{ "builtins.", "", "* __build_class__ __import__" },
	{ "_io.", "", "open" },
	{ "io.", "", "open" },
	{ "_io.", "io.",
	  "BufferedRWPair BufferedRandom BufferedReader BufferedWriter BytesIO FileIO StringIO "
	  "TextIOWrapper" },
	{ "posix.", "os.", "* DirEntry" },
	{ "_asyncio.", "asyncio.", "Future Task" },
	{ "_bisect.", "bisect.", "*" },
	{ "_codecs.", "codecs.", "*" },
	{ "_contextvars.", "contextvars.", "* Context ContextVar" },
	{ "_csv.", "csv.", "reader writer" },
	{ "_decimal.", "decimal.", "*" },
	{ "_functools.", "functools.", "*" },
	{ "_hashlib.openssl_", "hashlib.", "*" },
	{ "_hashlib.", "hashlib.", "new pbkdf2_hmac scrypt" },
	{ "_heapq.", "heapq.", "* _heapify_max _heappop_max _heapreplace_max" },
	{ "math.integer.", "math.", "comb factorial gcd isqrt lcm perm" },
	{ "_operator.", "operator.", "*" },
	{ "_pickle.", "pickle.", "* Pickler Unpickler" },
	{ "_queue.", "queue.", "SimpleQueue" },
	{ "_random.", "random.", "Random" },
	{ "_socket.", "socket.", "*" },
	{ "_sqlite3.", "sqlite3.", "*" },
	{ "_struct.", "struct.", "* Struct" },
	{ "numpy.core._multiarray_umath.", "numpy.", NUMPY_FUNCTIONS },
	{ "numpy._core._multiarray_umath.", "numpy.", NUMPY_FUNCTIONS },
};

/* `member` may go on with a dot and a method. */
static bool is_exported(const struct export *export, const char *member)
{
	size_t length = strcspn(member, ".");

	for (const char *word = export->members; *word; word += strspn(word, " ")) {
		size_t word_length = strcspn(word, " ");

		/* _socket.socket is a type with a function's name, and _struct.unpack_iterator too.
		 */
		if (*word == '*' ? g_ascii_islower(*member) && !strstr(member, "_iterator.")
				 : word_length == length && strncmp(word, member, length) == 0)
			return true;
		word += word_length;
	}
	return false;
}

char *python_public_name(const char *name)
{
	for (const struct export *export = exports; export < exports + G_N_ELEMENTS(exports);
	     export ++) {
		size_t length = strlen(export->private_prefix);

		if (strncmp(name, export->private_prefix, length) == 0 &&
		    is_exported(export, name + length))
			return g_strconcat(export->public_prefix, name + length, NULL);
	}
	return g_strdup(name);
}
