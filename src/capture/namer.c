#include "capture/namer.h"

#include <string.h>

#include "binary/symbols.h"

#define UNKNOWN_NAME "[unknown]"

static const enum frame_kind runtime_kinds[] = {
	[RUNTIME_PYTHON] = FRAME_PYTHON,
	[RUNTIME_RUBY] = FRAME_RUBY,
};

struct namer {
	struct recording *recording;
	const struct kernel_symbols *kernel_symbols;
	char *directory; /* with a final slash, or NULL */
	bool addresses;
	GHashTable *script_frames; /* struct script_key -> frame id + 1 */
};

struct script_key {
	u64 code;
	s64 position;
};

/* Bounds the cache of script frames, which outlive their processes there. */
#define SCRIPT_FRAMES_CACHED_MAX 65536

static guint script_key_hash(const void *pointer)
{
	const struct script_key *key = pointer;

	return (key->code >> 32) + key->position;
}

static gboolean script_key_equal(const void *one, const void *other)
{
	return memcmp(one, other, sizeof(struct script_key)) == 0;
}

struct namer *namer_new(struct recording *recording, const struct kernel_symbols *kernel_symbols,
			const char *directory, bool addresses)
{
	struct namer *namer = g_new(struct namer, 1);

	*namer = (struct namer){
		.recording = recording,
		.kernel_symbols = kernel_symbols,
		.directory = directory ? g_strconcat(directory, "/", NULL) : NULL,
		.addresses = addresses,
		.script_frames =
			g_hash_table_new_full(script_key_hash, script_key_equal, g_free, NULL),
	};
	return namer;
}

void namer_free(struct namer *namer)
{
	if (!namer)
		return;
	g_hash_table_unref(namer->script_frames);
	g_free(namer->directory);
	g_free(namer);
}

uint32_t namer_marker(struct namer *namer, const char *name, enum frame_kind kind, uint32_t flags)
{
	return recording_add_frame(namer->recording,
				   &(struct frame){ .name = name, .kind = kind, .flags = flags });
}

static uint32_t add_at(struct namer *namer, struct frame frame, u64 address, u64 function)
{
	if (namer->addresses) {
		frame.address = address;
		frame.offset = address - function;
	}
	return recording_add_frame(namer->recording, &frame);
}

uint32_t namer_kernel(struct namer *namer, const u64 *addresses, size_t index)
{
	const struct kernel_symbols *symbols = namer->kernel_symbols;
	const struct kernel_symbol *symbol = kernel_symbols_find(symbols, addresses[index]);
	struct frame frame = { .name = UNKNOWN_NAME, .kind = FRAME_KERNEL };

	/* A return address follows a call that may end its function; an interrupted one does not.
	 */
	if (index && (!symbol || symbol->address == addresses[index])) {
		const struct kernel_symbol *callee =
			kernel_symbols_find(symbols, addresses[index - 1]);

		if (!callee || !g_str_has_prefix(callee->name, "asm_"))
			symbol = kernel_symbols_find(symbols, addresses[index] - 1);
	}
	if (symbol) {
		frame.name = symbol->name;
		frame.file = symbol->module;
	}
	return add_at(namer, frame, addresses[index], symbol ? symbol->address : addresses[index]);
}

/* `address` and the result's function are the file's own, and `pc` is the process's. */
static struct named_native name_in_file(struct namer *namer, const struct code_file *file,
					u64 address, u64 pc, u64 bias)
{
	const struct symbol *symbol = file->code ? code_symbol(file->code, address) : NULL;
	struct named_native named = { .function = address };

	if (file->code)
		named.function = symbol ? symbol->address : code_function(file->code, address);

	g_autofree char *name = symbol ? symbols_display_name(symbol->name) :
					 g_strdup_printf("[%s+0x%llx]", file->name, named.function);
	struct frame frame = { .name = name, .file = file->name, .kind = FRAME_NATIVE };

	if (file->runtime) {
		named.role = runtime_role(file->runtime, named.function);
		frame.flags = FRAME_ENGINE;
		if (named.role == ROLE_LOOP_ENTRY || named.role == ROLE_LOOP)
			frame.flags |= FRAME_LOOP;
	}
	named.frame = add_at(namer, frame, pc, bias + named.function);
	return named;
}

struct named_native namer_native(struct namer *namer, const struct image *image,
				 const struct region *region, const struct native_frame *frame)
{
	u64 pc = (u64)frame->address + frame->returned;

	if (!region || !region->file) {
		struct frame nameless = { .name = region ? "[jit]" : UNKNOWN_NAME,
					  .kind = FRAME_NATIVE,
					  .flags = region && image->runtime ? FRAME_ENGINE : 0 };

		return (struct named_native){ .frame = add_at(namer, nameless, pc, pc) };
	}

	const struct code_file *file = region->file;
	/* Nothing calls a signal trampoline: the handler returns to its first instruction. */
	u64 address = (frame->signal ? pc : (u64)frame->address) - region->bias;
	const struct named_native *known = g_hash_table_lookup(file->frames, GSIZE_TO_POINTER(address));
	struct named_native named = known ? *known : name_in_file(namer, file, address, pc, region->bias);

	if (!known && !namer->addresses)
		g_hash_table_insert(file->frames, GSIZE_TO_POINTER(address), g_memdup2(&named, sizeof(named)));
	named.function += region->bias;
	return named;
}

static const char *shown_path(const struct namer *namer, const struct script_code *code)
{
	const char *path = code->path ? code->type->library_path(code->path) : NULL;

	if (path || !code->path)
		return path;
	path = code->path;
	if (namer->directory && g_str_has_prefix(path, namer->directory))
		path += strlen(namer->directory);
	return g_str_has_prefix(path, "./") ? path + 2 : path;
}

static uint32_t name_script(struct namer *namer, const struct script_code *code,
			    const struct script_frame *frame)
{
	int line = code->type->frame_line(code, frame);

	if (line < 0)
		return FRAME_HIDDEN;
	return recording_add_frame(namer->recording,
				   &(struct frame){ .name = code->name,
						    .file = shown_path(namer, code),
						    .path = code->path,
						    .line = line,
						    .kind = runtime_kinds[code->type->id] });
}

uint32_t namer_script(struct namer *namer, enum runtime_id runtime, const struct script_code *code,
		      const struct script_frame *frame)
{
	struct script_key key = { frame->code, frame->position };
	void *id;

	if (!code)
		return namer_marker(namer, UNKNOWN_NAME, runtime_kinds[runtime], 0);
	if (!g_hash_table_lookup_extended(namer->script_frames, &key, NULL, &id)) {
		if (g_hash_table_size(namer->script_frames) == SCRIPT_FRAMES_CACHED_MAX)
			g_hash_table_remove_all(namer->script_frames);
		id = GUINT_TO_POINTER(name_script(namer, code, frame));
		g_hash_table_insert(namer->script_frames, g_memdup2(&key, sizeof(key)), id);
	}
	return GPOINTER_TO_UINT(id);
}
