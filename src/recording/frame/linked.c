#include "recording/frame/linked.h"

struct linked_library {
	const char *mark;
	const char *package;
};

/* By the start of a name. */
static const struct linked_library by_name[] = {
	{ "std::", "std" },	  { "__gnu_cxx::", "std" },
	{ "core::", "std" },	  { "alloc::", "std" },
	{ "hashbrown::", "std" }, { "__rust_", "std" },
	{ "__rdl_", "std" },	  { "boost::", "boost" },
	{ "type:.", "runtime" },  { 0 },
};

/* By a part of a path. */
static const struct linked_library by_path[] = {
	{ "/include/c++/", "std" },
	{ "/rustc/", "std" },
	{ "/rust/deps/", "std" },
	{ "/usr/include/", "system headers" },
	{ "/usr/lib/gcc/", "system headers" },
	{ "/.cargo/registry/", "crates" },
	{ "/pkg/mod/", "modules" },
	{ "/go/src/runtime/", "runtime" },
	{ "/go/src/internal/", "runtime" },
	{ 0 },
};

/* The first elements of the import paths of Go's standard library. */
static const char *const go_packages[] = {
	"archive",  "bufio",	"bytes",   "cmp",     "compress", "container", "context",
	"crypto",   "database", "debug",   "embed",   "encoding", "errors",    "expvar",
	"flag",	    "fmt",	"go",	   "hash",    "html",	  "image",     "index",
	"internal", "io",	"iter",	   "log",     "maps",	  "math",      "mime",
	"net",	    "os",	"path",	   "plugin",  "reflect",  "regexp",    "runtime",
	"slices",   "sort",	"strconv", "strings", "sync",	  "syscall",   "testing",
	"text",	    "time",	"unicode", "unique",  "vendor",	  "weak",      NULL,
};

static const char *package_by_name(const char *name)
{
	const struct linked_library *library = by_name;

	while (library->mark && !g_str_has_prefix(name, library->mark))
		library++;
	return library->package;
}

/* Rust's "<TYPE as TRAIT>::method" is its type's, or its trait's if the type is in no crate. */
static const char *package_of_implementation(const char *name)
{
	const char *type = name + strspn(name, "<&*["), *trait = strstr(type, " as ");

	if (trait && !g_strstr_len(type, trait - type, "::"))
		return package_by_name(trait + strlen(" as "));
	return package_by_name(g_str_has_prefix(type, "mut ") ? type + strlen("mut ") : type);
}

static char *go_package_of(const char *name)
{
	size_t length = strspn(name, G_CSET_a_2_z);
	g_autofree char *first = g_strndup(name, length);

	/* A module's path starts with a host, such as "go.uber.org/zap". */
	if ((name[length] != '.' && name[length] != '/') ||
	    (name[length] == '.' && strchr(name, '/')) || !g_strv_contains(go_packages, first))
		return NULL;
	return g_steal_pointer(&first);
}

char *linked_package_of(const struct frame *frame)
{
	const char *name = frame->plain_name;
	const char *package =
		name[0] == '<' ? package_of_implementation(name) : package_by_name(name);

	for (const struct linked_library *library = by_path;
	     !package && frame->path && library->mark; library++)
		package = strstr(frame->path, library->mark) ? library->package : NULL;
	return package ? g_strdup(package) : go_package_of(name);
}
