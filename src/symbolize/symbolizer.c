#include "symbolize/symbolizer.h"

#include "elf/symbols.h"
#include "elf/table_names/references.h"
#include "symbolize/jit_names.h"
#include "symbolize/late_names.h"
#include "symbolize/live/callees.h"

#define KEY_SPREAD 0x9e3779b97f4a7c15ULL
/* Bounds one process's table, since a hostile target can invent bytecode positions. */
#define SCRIPT_FRAMES_KNOWN_MAX 65536
#define VARIANTS (CALL_KINDS + NAME_SET_MAX)

/* The recording's frames for one process's script code, as of the symbolizer's `generation`. */
struct script_frames {
	GHashTable *by_position;
	u32 generation;
};

struct symbolizer {
	struct recording *recording;
	struct process_table *processes;
	unsigned int key; /* of struct script_frames */
	struct kernel_names *kernel;
	struct jit_names *jit;
	struct callees *callees;
	struct late_names *late; /* may be NULL */
	struct sources *sources; /* may be NULL */
	/* Of the sample that is being named. */
	pid_t pid;
	u64 id_time_ns; /* see jit_names_frame() */
	char *directory; /* with a final slash, or NULL */
	bool addresses, source_lines;
	u32 generation; /* how often the recording's frames have been numbered anew */
};

static void on_compaction(void *context, const struct compaction *compaction)
{
	struct symbolizer *symbolizer = context;

	symbolizer->generation++;
	jit_names_compact(symbolizer->jit, compaction);
	if (symbolizer->late)
		late_names_compact(symbolizer->late, compaction);
	sources_compact(symbolizer->sources);
}

/* Empties a table of frame ids from before the last compaction. */
static GHashTable *current(const struct symbolizer *symbolizer, GHashTable *frames, u32 *generation)
{
	if (*generation != symbolizer->generation)
		g_hash_table_remove_all(frames);
	*generation = symbolizer->generation;
	return frames;
}

static void on_remove(void *context, struct process *process, void *state)
{
	g_hash_table_unref(((struct script_frames *)state)->by_position);
	g_free(state);
}

struct symbolizer *symbolizer_new(struct recording *recording, struct process_table *processes,
				  const struct symbolizer_options *options)
{
	static const struct process_observer observer = { .on_remove = on_remove };
	struct symbolizer *symbolizer = g_new(struct symbolizer, 1);

	*symbolizer = (struct symbolizer){
		.recording = recording,
		.processes = processes,
		.key = process_table_add_observer(processes, &observer, NULL),
		.kernel = options->kernel,
		.jit = jit_names_new(recording, processes, options->addresses),
		.callees = callees_new(processes),
		.directory = g_strdup(options->directory),
		.addresses = options->addresses,
		.source_lines = options->source_lines,
	};
	if (options->source_files)
		symbolizer->sources = sources_new(recording, processes, options->source_lines);
	symbolizer->late = late_names_new(recording, options->source_lines, symbolizer->sources,
					  symbolizer->directory);
	recording->frames_listener = (struct frames_listener){ on_compaction, symbolizer };
	return symbolizer;
}

void symbolizer_free(struct symbolizer *symbolizer)
{
	if (!symbolizer)
		return;
	symbolizer->recording->frames_listener = (struct frames_listener){ 0 };
	process_table_remove_observer(symbolizer->processes, symbolizer->key);
	jit_names_free(symbolizer->jit);
	callees_free(symbolizer->callees);
	late_names_free(symbolizer->late);
	sources_free(symbolizer->sources);
	g_free(symbolizer->directory);
	g_free(symbolizer);
}

void symbolizer_begin_sample(struct symbolizer *symbolizer, const struct sample_record *sample)
{
	symbolizer->pid = (pid_t)sample->key.pid;
	symbolizer->id_time_ns =
		sample->key.stack && !symbolizer->addresses ? sample->header.time_ns : 0;
	if (sample->script_count || symbolizer->source_lines)
		sources_note_process(symbolizer->sources, symbolizer->pid, sample->image_start_ns,
				     sample->uid, sample->gid);
}

uint32_t symbolizer_marker(struct symbolizer *symbolizer, const char *name, enum frame_kind kind,
			   uint32_t flags)
{
	return recording_add_frame(symbolizer->recording,
				   &(struct frame){ .name = name, .kind = kind, .flags = flags });
}

static struct frame placed(const struct symbolizer *symbolizer, struct frame frame, u64 address,
			   u64 function)
{
	if (symbolizer->addresses) {
		frame.address = address;
		frame.offset = address - function;
	}
	return frame;
}

static uint32_t add_at(struct symbolizer *symbolizer, struct frame frame, u64 address, u64 function)
{
	frame = placed(symbolizer, frame, address, function);
	return recording_add_frame(symbolizer->recording, &frame);
}

bool symbolizer_has_kernel(const struct symbolizer *symbolizer)
{
	return symbolizer->kernel;
}

bool symbolizer_kernel_would_wait(const struct symbolizer *symbolizer)
{
	return symbolizer->kernel && !kernel_names_are_loaded(symbolizer->kernel);
}

uint32_t symbolizer_kernel(struct symbolizer *symbolizer, const u64 *addresses, size_t index)
{
	struct kernel_symbol symbol = kernel_names_find(symbolizer->kernel, addresses, index);
	struct frame frame = { .name = symbol.name ?: FRAME_NAME_UNKNOWN,
			       .module = symbol.module,
			       .kind = FRAME_KERNEL };

	return add_at(symbolizer, frame, addresses[index],
		      symbol.name ? symbol.address : addresses[index]);
}

static void note_caveat(struct symbolizer *symbolizer, struct runtime *runtime)
{
	const char *caveat = runtime_caveat(runtime);
	g_autofree char *note = caveat ? g_strdup_printf("%s %s.", runtime->name, caveat) : NULL;

	if (note)
		recording_add_note(symbolizer->recording, note);
}

/*
 * `address` and the result's function are the file's own, and `pc` is the process's. `variant` is
 * an enum call_kind, or CALL_KINDS plus the index of a candidate.
 */
static struct named_native name_in_file(struct symbolizer *symbolizer, const struct image *image,
					struct code_file *file, u64 address, u64 pc, u64 bias,
					int variant)
{
	const struct symbol *symbol = file->code ? code_symbol(file->code, address) : NULL;
	struct named_native named = { .function = address };

	if (file->code)
		named.function = symbol ? symbol->address : code_function(file->code, address);

	struct table_name listed =
		table_names_find(code_files_builtins(file), address, MIN(variant, CALL_BY_POINTER));
	const char *builtin =
		variant < CALL_KINDS ? listed.name : listed.candidates->names[variant - CALL_KINDS];
	g_autofree char *name =
		symbol	  ? symbols_display_name(symbol->name)
		: builtin ? g_strdup(builtin)
			  : g_strdup_printf("[%s+0x%llx]", file->name, named.function);
	u64 start = file->mapping_address + (symbolizer->addresses ? bias : 0);
	struct file_mapping mapping = { .path = file->mapping.path,
					.build_id = file->build_id,
					.start = start,
					.end = start + file->mapping.end - file->mapping.start,
					.offset = file->mapping.offset };
	struct frame frame = {
		.name = name,
		.module = file->name,
		.mapping = &mapping,
		.builtin_name = builtin,
		.kind = FRAME_NATIVE,
	};

	named.candidates = listed.candidates;
	if (file->is_program && !file->is_unread_runtime && !image->runtimes[0].runtime)
		frame.flags = FRAME_PROGRAM;
	if (file->runtime) {
		note_caveat(symbolizer, file->runtime);
		named.role = runtime_role(file->runtime, named.function);
		named.runtime = file->runtime->type->id;
		frame.flags = FRAME_INTERPRETER;
		if (named.role == ROLE_LOOP_ENTRY || named.role == ROLE_LOOP)
			frame.flags |= FRAME_EVAL_LOOP;
	}
	if (file->binary && references_calls_pointer(file->binary, address + 1))
		named.call = CALL_BY_POINTER;
	else if (frame.flags & FRAME_EVAL_LOOP)
		named.call = CALL_FROM_LOOP;
	frame = placed(symbolizer, frame, pc, bias + named.function);
	if (symbolizer->late && file->code && (symbolizer->addresses || !symbol)) {
		named.frame = recording_add_provisional_frame(symbolizer->recording, &frame);
		late_names_note(symbolizer->late, file, named.frame, address);
	} else {
		named.frame = recording_add_frame(symbolizer->recording, &frame);
	}
	return named;
}

static struct named_native name_native(struct symbolizer *symbolizer, const struct image *image,
				       const struct region *region,
				       const struct native_frame *frame, int variant)
{
	u64 pc = (u64)frame->address + frame->returned;

	if (region && !region->file)
		return (struct named_native){ .frame =
						      jit_names_frame(symbolizer->jit, image, frame,
								      symbolizer->id_time_ns) };
	if (!region) {
		struct frame nameless = { .name = FRAME_NAME_UNKNOWN, .kind = FRAME_NATIVE };

		return (struct named_native){ .frame = add_at(symbolizer, nameless, pc, pc) };
	}

	struct code_file *file = region->file;

	file->pid = image->pid;

	/* Nothing calls a signal trampoline: the handler returns to its first instruction. */
	u64 address = (frame->signal ? pc : (u64)frame->address) - region->bias;
	/* A frame with an address belongs to where the file is loaded; the bias is whole pages. */
	u64 place = symbolizer->addresses ? (region->bias / PAGE_BYTES * KEY_SPREAD + address) * 2 +
						    frame->returned
					  : address;
	void *key =
		GSIZE_TO_POINTER(code_files_builtins(file) ? place * VARIANTS + variant : place);
	const struct named_native *known = g_hash_table_lookup(
		current(symbolizer, file->frames, &file->frames_generation), key);
	struct named_native named =
		known ? *known
		      : name_in_file(symbolizer, image, file, address, pc, region->bias, variant);

	if (!known)
		g_hash_table_insert(file->frames, key, g_memdup2(&named, sizeof(named)));
	named.function += region->bias;
	if (!frame->returned)
		named.call = CALL_DIRECT;
	return named;
}

struct named_native symbolizer_native(struct symbolizer *symbolizer, const struct image *image,
				      const struct region *region, const struct native_frame *frame,
				      enum call_kind call)
{
	return name_native(symbolizer, image, region, frame, (int)call);
}

uint32_t symbolizer_candidate(struct symbolizer *symbolizer, const struct image *image,
			      const struct region *region, const struct native_frame *frame,
			      int choice)
{
	return name_native(symbolizer, image, region, frame, CALL_KINDS + choice).frame;
}

static uint32_t name_script(struct symbolizer *symbolizer, const struct script_code *code,
			    const struct script_frame *frame)
{
	const char *path = code->real_path ?: code->path;
	int line = code->type->frame_line(code, frame);

	if (line < 0)
		return FRAME_HIDDEN;
	sources_want(symbolizer->sources, symbolizer->pid, path);
	return recording_add_frame(
		symbolizer->recording,
		&(struct frame){ .name = code->name,
				 .file = runtime_shown_path(code->type->id, code->path,
							    symbolizer->directory),
				 .path = path,
				 .line = line,
				 .language = code->type->language,
				 .kind = FRAME_SCRIPT });
}

static GHashTable *script_frames_of(const struct symbolizer *symbolizer, struct process *process)
{
	struct script_frames *frames = process_state(process, symbolizer->key);

	if (!frames) {
		frames = process_set_state(process, symbolizer->key,
					   g_new0(struct script_frames, 1));
		frames->by_position = g_hash_table_new(NULL, NULL);
	}
	return current(symbolizer, frames->by_position, &frames->generation);
}

static uint32_t name_unknown_script(struct symbolizer *symbolizer, const struct runtime_type *type)
{
	return recording_add_frame(symbolizer->recording,
				   &(struct frame){ .name = FRAME_NAME_UNKNOWN,
						    .language = type ? type->language : NULL,
						    .kind = FRAME_SCRIPT });
}

uint32_t symbolizer_script(struct symbolizer *symbolizer, struct process *process,
			   const struct script_code *code, const struct script_frame *frame)
{
	GHashTable *known = script_frames_of(symbolizer, process);
	void *key = code_cache_position_key(frame), *id;

	if (!code)
		return name_unknown_script(symbolizer, runtime_type_of(frame->runtime));
	if (!g_hash_table_lookup_extended(known, key, NULL, &id)) {
		if (g_hash_table_size(known) == SCRIPT_FRAMES_KNOWN_MAX)
			g_hash_table_remove_all(known);
		id = GUINT_TO_POINTER(name_script(symbolizer, code, frame));
		g_hash_table_insert(known, key, id);
	}
	return GPOINTER_TO_UINT(id);
}

const struct script_callee *symbolizer_callee(struct symbolizer *symbolizer,
					      struct process *process, const struct image *image,
					      const struct script_frame *frame)
{
	return callees_find(symbolizer->callees, process, image, frame);
}

void symbolizer_update(struct symbolizer *symbolizer)
{
	sources_update(symbolizer->sources);
	jit_names_update(symbolizer->jit);
}

void symbolizer_finish(struct symbolizer *symbolizer)
{
	jit_names_update(symbolizer->jit);
	if (symbolizer->late)
		late_names_finish(symbolizer->late);
	sources_finish(symbolizer->sources);
}
