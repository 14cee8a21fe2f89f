#include "mode/alloc/allocation_site.h"

#include "abi/shim.h"
#include "mode/alloc/allocator_file.h"
#include "runtime/runtime.h"

#define NOTHING "-"

bool operation_is_allocator_module(const char *module)
{
	static const char *const prefixes[] = { "libc.",      "ld-musl",     "libstdc++",
						"libc++",     "libjemalloc", "libtcmalloc",
						"libmimalloc" };

	for (size_t index = 0; module && index < G_N_ELEMENTS(prefixes); index++)
		if (g_str_has_prefix(module, prefixes[index]))
			return true;
	return false;
}

static struct operation spell(struct recording *recording, const char *path, const char *type,
			      const char *name)
{
	const char *slash = path ? strrchr(path, '/') : NULL;

	return (struct operation){ recording_transient_string(recording, slash ? slash + 1 : path ?: NOTHING),
				   recording_transient_string(recording, type), recording_transient_string(recording, name) };
}

/* NULL if the frame's language has none. */
static const struct site_rules *rules_of(const struct frame *frame)
{
	const struct runtime_type *type = runtime_type_of_frame(frame);

	return type ? type->sites : NULL;
}

static struct operation spell_script(struct recording *recording, const struct frame *frame,
				     const struct frame *const called[2], const char *receiver)
{
	const struct site_rules *rules = rules_of(frame);
	g_autofree char *class = rules ? rules->class_being_made(frame, called, receiver) : NULL;

	if (class)
		return spell(recording, frame->file, "objnew", *class ? class : NOTHING);
	return spell(recording, frame->file, "method",
		     rules && rules->method_of ? rules->method_of(frame) : frame->name);
}

struct operation operation_of(struct recording *recording, uint32_t stack,
			      const struct circumstances *circumstances)
{
	const struct frame *called[2] = { NULL }, *native = NULL;

	for (uint32_t at = stack; at != STACK_EMPTY; at = recording_stack(recording, at)->caller) {
		const struct frame *frame =
			recording_frame(recording, recording_stack(recording, at)->frame);

		if (frame->kind == FRAME_NATIVE &&
		    (!native || operation_is_allocator_module(native->module) ||
		     !g_strcmp0(native->module, SHIM_FILE_NAME) ||
		     allocator_file_has_name(native->name)))
			native = frame;
		if (frame_is_nameless_script(frame) || frame->flags & FRAME_CUTS_SCRIPT)
			return spell(recording, NULL, "method", FRAME_NAME_UNKNOWN);
		if (!frame_is_script(frame))
			continue;

		const struct site_rules *rules = rules_of(frame);

		if (!rules || rules->is_site(frame))
			return spell_script(recording, frame, called, circumstances->receiver);
		called[1] = called[0];
		called[0] = frame;
	}
	if (circumstances->is_starting)
		return spell(recording, NULL, "startup", NOTHING);
	return spell(recording, native ? native->module : NULL, "native",
		     native ? native->name : NOTHING);
}

bool operation_is_scripted(const struct operation *operation)
{
	return g_str_equal(operation->type, "method") || g_str_equal(operation->type, "objnew");
}
