#include "mode/alloc/allocation_site.h"

#include "abi/shim.h"
#include "mode/alloc/allocator_file.h"
#include "runtime/runtime.h"

#define NOTHING "-"

bool module_is_allocator(const char *module)
{
	static const char *const prefixes[] = { "libc.",      "ld-musl",     "libstdc++",
						"libc++",     "libjemalloc", "libtcmalloc",
						"libmimalloc" };

	for (size_t index = 0; module && index < G_N_ELEMENTS(prefixes); index++)
		if (g_str_has_prefix(module, prefixes[index]))
			return true;
	return false;
}

static struct allocation_site make_site(struct recording *recording, const char *path,
					const char *type, const char *name)
{
	const char *slash = path ? strrchr(path, '/') : NULL;
	const char *file = slash ? slash + 1 : path ?: NOTHING;

	return (struct allocation_site){ recording_transient_string(recording, file),
					 recording_transient_string(recording, type),
					 recording_transient_string(recording, name) };
}

/* NULL if the frame's language has none. */
static const struct site_rules *rules_of(const struct frame *frame)
{
	const struct runtime_type *type = runtime_type_of_frame(frame);

	return type ? type->sites : NULL;
}

static struct allocation_site make_script_site(struct recording *recording,
					       const struct frame *frame,
					       const struct frame *const called[2],
					       const char *receiver)
{
	const struct site_rules *rules = rules_of(frame);
	g_autofree char *class = rules ? rules->class_being_made(frame, called, receiver) : NULL;

	if (class)
		return make_site(recording, frame->file, "objnew", *class ? class : NOTHING);
	return make_site(recording, frame->file, "method",
			 rules && rules->method_of ? rules->method_of(frame) : frame->name);
}

struct allocation_site allocation_site_of(struct recording *recording, uint32_t stack,
					  const char *receiver, bool is_starting)
{
	const struct frame *called[2] = { NULL }, *native = NULL;

	for (uint32_t at = stack; at != STACK_EMPTY; at = recording_stack(recording, at)->caller) {
		const struct frame *frame =
			recording_frame(recording, recording_stack(recording, at)->frame);

		if (frame->kind == FRAME_NATIVE &&
		    (!native || module_is_allocator(native->module) ||
		     !g_strcmp0(native->module, SHIM_FILE_NAME) ||
		     allocator_file_has_name(native->name)))
			native = frame;
		if (frame_is_nameless_script(frame) || frame->flags & FRAME_CUTS_SCRIPT)
			return make_site(recording, NULL, "method", FRAME_NAME_UNKNOWN);
		if (!frame_is_script(frame))
			continue;

		const struct site_rules *rules = rules_of(frame);

		if (!rules || rules->is_site(frame))
			return make_script_site(recording, frame, called, receiver);
		called[1] = called[0];
		called[0] = frame;
	}
	if (is_starting)
		return make_site(recording, NULL, "startup", NOTHING);
	return make_site(recording, native ? native->module : NULL, "native",
			 native ? native->name : NOTHING);
}

bool allocation_site_is_script(const struct allocation_site *site)
{
	return g_str_equal(site->type, "method") || g_str_equal(site->type, "objnew");
}
