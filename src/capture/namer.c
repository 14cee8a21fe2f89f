#include "capture/namer.h"

#include "binary/symbols.h"
#include "capture/jit_names.h"
#include "capture/late_names.h"

#define KEY_SPREAD 0x9e3779b97f4a7c15ULL
/* For one process, which can make positions up. */
#define SCRIPT_FRAMES_KNOWN_MAX 65536

struct namer {
	struct recording *recording;
	struct kernel_names *kernel;
	struct jit_names *jit;
	struct late_names *late; /* may be NULL */
	struct sources *sources; /* may be NULL */
	pid_t pid; /* of the sample in hand */
	char *directory; /* with a final slash, or NULL */
	bool addresses;
	u32 generation; /* how often the recording's frames have been numbered anew */
};

static void on_compaction(void *context, const struct compaction *compaction)
{
	struct namer *namer = context;

	namer->generation++;
	jit_names_compact(namer->jit, compaction);
	if (namer->late)
		late_names_compact(namer->late, compaction);
	sources_compact(namer->sources);
}

/* Empties a table of frame ids from before the last compaction. */
static GHashTable *current(const struct namer *namer, GHashTable *frames, u32 *generation)
{
	if (*generation != namer->generation)
		g_hash_table_remove_all(frames);
	*generation = namer->generation;
	return frames;
}

struct namer *namer_new(struct recording *recording, const struct capture_options *options,
			struct kernel_names *kernel, const char *directory)
{
	struct namer *namer = g_new(struct namer, 1);

	*namer = (struct namer){
		.recording = recording,
		.kernel = kernel,
		.jit = jit_names_new(recording, options->addresses),
		.directory = g_strdup(directory),
		.addresses = options->addresses,
	};
	if (options->source_files)
		namer->sources = sources_new(recording, options->source_lines);
	namer->late = late_names_new(recording, options, namer->sources, namer->directory);
	recording->frames_listener = (struct frames_listener){ on_compaction, namer };
	return namer;
}

void namer_free(struct namer *namer)
{
	if (!namer)
		return;
	namer->recording->frames_listener = (struct frames_listener){ 0 };
	jit_names_free(namer->jit);
	late_names_free(namer->late);
	sources_free(namer->sources);
	g_free(namer->directory);
	g_free(namer);
}

enum frame_kind namer_frame_kind(enum runtime_id runtime)
{
	return runtime == RUNTIME_PYTHON ? FRAME_PYTHON
	       : runtime == RUNTIME_RUBY ? FRAME_RUBY
					 : FRAME_SCRIPT;
}

void namer_begin_sample(struct namer *namer, const struct sample_record *sample)
{
	namer->pid = (pid_t)sample->key.pid;
	sources_note_sample(namer->sources, sample);
}

uint32_t namer_marker(struct namer *namer, const char *name, enum frame_kind kind, uint32_t flags)
{
	return recording_add_frame(namer->recording,
				   &(struct frame){ .name = name, .kind = kind, .flags = flags });
}

static struct frame placed(const struct namer *namer, struct frame frame, u64 address, u64 function)
{
	if (namer->addresses) {
		frame.address = address;
		frame.offset = address - function;
	}
	return frame;
}

static uint32_t add_at(struct namer *namer, struct frame frame, u64 address, u64 function)
{
	frame = placed(namer, frame, address, function);
	return recording_add_frame(namer->recording, &frame);
}

bool namer_kernel_would_wait(const struct namer *namer)
{
	return namer->kernel && !kernel_names_are_loaded(namer->kernel);
}

uint32_t namer_kernel(struct namer *namer, const u64 *addresses, size_t index)
{
	struct kernel_symbol symbol = kernel_names_find(namer->kernel, addresses, index);
	struct frame frame = { .name = symbol.name ?: FRAME_NAME_UNKNOWN,
			       .module = symbol.module,
			       .kind = FRAME_KERNEL };

	return add_at(namer, frame, addresses[index],
		      symbol.name ? symbol.address : addresses[index]);
}

static void note_caveat(struct namer *namer, struct runtime *runtime)
{
	const char *caveat = runtime_caveat(runtime);
	g_autofree char *note = caveat ? g_strdup_printf("%s %s.", runtime->name, caveat) : NULL;

	if (note)
		recording_add_note(namer->recording, note);
}

/* `address` and the result's function are the file's own, and `pc` is the process's. */
static struct named_native name_in_file(struct namer *namer, struct code_file *file, u64 address,
					u64 pc, u64 bias)
{
	const struct symbol *symbol = file->code ? code_symbol(file->code, address) : NULL;
	struct named_native named = { .function = address };

	if (file->code)
		named.function = symbol ? symbol->address : code_function(file->code, address);

	g_autofree char *name = symbol ? symbols_display_name(symbol->name)
				       : g_strdup_printf("[%s+0x%llx]", file->name, named.function);
	struct frame frame = { .name = name, .module = file->name, .kind = FRAME_NATIVE };

	if (file->runtime) {
		note_caveat(namer, file->runtime);
		named.role = runtime_role(file->runtime, named.function);
		frame.flags = FRAME_ENGINE;
		if (named.role == ROLE_LOOP_ENTRY || named.role == ROLE_LOOP)
			frame.flags |= FRAME_LOOP;
	}
	frame = placed(namer, frame, pc, bias + named.function);
	if (namer->late && file->code && (namer->addresses || !symbol)) {
		named.frame = recording_add_provisional_frame(namer->recording, &frame);
		late_names_note(namer->late, file, named.frame, address);
	} else {
		named.frame = recording_add_frame(namer->recording, &frame);
	}
	return named;
}

struct named_native namer_native(struct namer *namer, const struct image *image,
				 const struct region *region, const struct native_frame *frame)
{
	u64 pc = (u64)frame->address + frame->returned;

	if (region && !region->file && !image->runtime)
		return (struct named_native){ .frame = jit_names_frame(namer->jit, image, frame) };
	if (!region || !region->file) {
		/* What an interpreter's JIT runs is told by the script frames. */
		struct frame nameless = { .name = region ? JIT_NAME : FRAME_NAME_UNKNOWN,
					  .kind = FRAME_NATIVE,
					  .flags = region ? FRAME_ENGINE : 0 };

		return (struct named_native){ .frame = add_at(namer, nameless, pc, pc) };
	}

	struct code_file *file = region->file;

	file->pid = image->pid;

	/* Nothing calls a signal trampoline: the handler returns to its first instruction. */
	u64 address = (frame->signal ? pc : (u64)frame->address) - region->bias;
	/* A frame with an address belongs to where the file is loaded; the bias is whole pages. */
	void *key = GSIZE_TO_POINTER(
		namer->addresses
			? (region->bias / PAGE_BYTES * KEY_SPREAD + address) * 2 + frame->returned
			: address);
	const struct named_native *known =
		g_hash_table_lookup(current(namer, file->frames, &file->frames_generation), key);
	struct named_native named =
		known ? *known : name_in_file(namer, file, address, pc, region->bias);

	if (!known)
		g_hash_table_insert(file->frames, key, g_memdup2(&named, sizeof(named)));
	named.function += region->bias;
	return named;
}

static uint32_t name_script(struct namer *namer, const struct script_code *code,
			    const struct script_frame *frame)
{
	const char *path = code->real_path ?: code->path;
	int line = code->type->frame_line(code, frame);

	if (line < 0)
		return FRAME_HIDDEN;
	sources_want(namer->sources, namer->pid, path);
	return recording_add_frame(
		namer->recording,
		&(struct frame){
			.name = code->name,
			.file = runtime_shown_path(code->type->id, code->path, namer->directory),
			.path = path,
			.line = line,
			.kind = namer_frame_kind(code->type->id) });
}

uint32_t namer_script(struct namer *namer, struct code_cache *codes, enum runtime_id runtime,
		      const struct script_code *code, const struct script_frame *frame)
{
	GHashTable *known = current(namer, codes->frames, &codes->frames_generation);
	void *key = GSIZE_TO_POINTER(frame->code + frame->position * KEY_SPREAD), *id;

	if (!code)
		return namer_marker(namer, FRAME_NAME_UNKNOWN, namer_frame_kind(runtime), 0);
	if (!g_hash_table_lookup_extended(known, key, NULL, &id)) {
		if (g_hash_table_size(known) == SCRIPT_FRAMES_KNOWN_MAX)
			g_hash_table_remove_all(known);
		id = GUINT_TO_POINTER(name_script(namer, code, frame));
		g_hash_table_insert(known, key, id);
	}
	return GPOINTER_TO_UINT(id);
}

GArray *namer_update(struct namer *namer)
{
	sources_update(namer->sources);
	return jit_names_update(namer->jit);
}

void namer_finish(struct namer *namer)
{
	g_array_unref(jit_names_update(namer->jit));
	if (namer->late)
		late_names_finish(namer->late);
	sources_finish(namer->sources);
}
