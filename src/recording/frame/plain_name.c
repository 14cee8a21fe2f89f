#include "recording/frame/plain_name.h"

char *plain_name_of(const struct frame *frame)
{
	if (frame->kind != FRAME_NATIVE)
		return NULL;
	if (frame->builtin_name)
		return g_strdup(frame->builtin_name);
	if (frame->module && g_str_equal(frame->name, FRAME_NAME_UNKNOWN))
		return g_strdup_printf(frame->module[0] == '[' ? "%s" : "[%s]", frame->module);

	const char *address = frame->name[0] == '[' ? g_strrstr(frame->name, "+0x") : NULL;

	return address ? g_strdup_printf("%.*s]", (int)(address - frame->name), frame->name) : NULL;
}
