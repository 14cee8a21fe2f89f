/* Interns strings and symbols, and matches symbols against --only and --skip. */
#include <fnmatch.h>
#include <string.h>

#include "counters/counters.h"

static bool matches_name(const char *pattern, const char *name)
{
	for (const char *at = name; at; at = strpbrk(at, ".#: "), at += !!at)
		if (fnmatch(pattern, at, 0) == 0)
			return true;
	return false;
}

static bool matches_path(const char *pattern, const char *path)
{
	size_t length = strlen(pattern);
	char folder[SHIM_PATTERN_BYTES];
	int flags = strchr(pattern, '/') ? FNM_LEADING_DIR : 0;

	/* Match the basename only, or "test_*" would match all below a folder of such a name. */
	if (!flags && *pattern != '*')
		return fnmatch(pattern, strrchr(path, '/') ? strrchr(path, '/') + 1 : path, 0) == 0;
	if (length > 1 && pattern[length - 1] == '/') {
		memcpy(folder, pattern, length - 1);
		folder[length - 1] = '\0';
		pattern = folder;
	}
	if (strncmp(pattern, "./", 2) == 0)
		pattern += 2;
	for (const char *at = path; at; at = strchr(at, '/'), at += !!at)
		if (fnmatch(pattern, at, flags) == 0)
			return true;
	return false;
}

bool counters_pattern_matches(const char *pattern, const char *name, const char *path)
{
	return matches_name(pattern, name) || (path && matches_path(pattern, path));
}

static void choose(const struct counters *counters, struct shm_symbol *symbol)
{
	const char *name = counters_text(counters, symbol->name);
	const char *path = symbol->path ? counters_text(counters, symbol->path) : NULL;
	bool has_only = false, wanted = false;

	for (const char *pattern = counters->settings->patterns; *pattern;
	     pattern += strlen(pattern) + 1) {
		bool matches = counters_pattern_matches(pattern + 1, name, path);

		has_only |= *pattern == '+';
		wanted |= *pattern == '+' && matches;
		symbol->skipped |= *pattern == '-' && matches;
	}
	symbol->chosen = (wanted || !has_only) && !symbol->skipped;
}

/* Returns 0 for NULL or "". If the text table is full, returns 0 and sets `full`. */
static u32 intern_string(struct counters *counters, const char *string, bool *full)
{
	struct shared_memory *shm = counters->shm;
	size_t length = string ? strnlen(string, SHM_STRING_MAX_BYTES - 1) : 0;
	u64 key = length;
	u32 offset;

	if (!length)
		return 0;
	for (size_t at = 0; at < length; at += sizeof(u64)) {
		u64 word = 0;

		memcpy(&word, string + at, length - at < sizeof(word) ? length - at : sizeof(word));
		key = map_mix(key, word);
	}
	for (key |= 1; (offset = map_get(&counters->strings, key)); key += 2)
		if (strncmp(shm->text + offset, string, length) == 0 && !shm->text[offset + length])
			return offset;
	offset = shm->counts.text_bytes;
	if (offset + length >= SHM_TEXT_BYTES || !map_put(&counters->strings, key, offset)) {
		*full = true;
		return 0;
	}
	memcpy(shm->text + offset, string, length);
	__atomic_store_n(&shm->counts.text_bytes, offset + length + 1, __ATOMIC_RELEASE);
	return offset;
}

static bool same_symbol(const struct shm_symbol *one, const struct shm_symbol *other)
{
	return one->name == other->name && one->path == other->path && one->line == other->line &&
	       one->owner == other->owner && one->kind == other->kind;
}

static u32 intern_symbol(struct counters *counters, struct shm_symbol symbol, bool is_place)
{
	struct shared_memory *shm = counters->shm;
	u64 key = map_mix(map_mix(symbol.kind, (u64)symbol.name << 32 | symbol.path), symbol.line);
	u32 id;

	for (key |= 1; (id = map_get(&counters->symbols, key)); key += 2)
		if (same_symbol(&shm->symbols[id], &symbol))
			return id;
	if (!is_place)
		choose(counters, &symbol);
	id = counters_append(counters, shm->symbols, sizeof(shm->symbols), &shm->counts.symbols,
			     &symbol, sizeof(symbol));
	if (id)
		map_put(&counters->symbols, key, id);
	return id;
}

u32 counters_symbol(struct counters *counters, const struct symbol_names *names)
{
	struct shm_symbol symbol = { .line = names->line, .kind = names->kind };
	bool full = false;

	lock_take(&counters->lock);
	symbol.name = intern_string(counters, names->name, &full);
	symbol.file = intern_string(counters, names->file, &full);
	symbol.path = intern_string(counters, names->path, &full) ?: symbol.file;
	symbol.owner = intern_string(counters, names->owner, &full);
	symbol.bare_name = intern_string(counters, names->bare_name, &full) ?: symbol.name;

	u32 id = full ? 0 : intern_symbol(counters, symbol, false);

	lock_release(&counters->lock);
	if (full)
		counters_lose(counters, SHM_LOST_TABLE_FULL, 1);
	return id;
}

u32 counters_place(struct counters *counters, u32 function, u32 line)
{
	struct shm_symbol symbol = *counters_symbol_at(counters, function);

	if (!function || symbol.kind != SYMBOL_FUNCTION)
		return function;
	symbol.line = line;
	lock_take(&counters->lock);

	u32 id = intern_symbol(counters, symbol, true);

	lock_release(&counters->lock);
	return id;
}
