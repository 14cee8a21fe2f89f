#include "recording/escape.h"

#include <string.h>

static bool is_unsafe(gunichar character)
{
	GUnicodeType type = g_unichar_type(character);

	return type == G_UNICODE_CONTROL || type == G_UNICODE_LINE_SEPARATOR ||
	       type == G_UNICODE_PARAGRAPH_SEPARATOR ||
	       (character >= 0x202a && character <= 0x202e) ||
	       (character >= 0x2066 && character <= 0x2069) ||
	       /* XML cannot represent these. */
	       character == 0xfffe || character == 0xffff;
}

void escape_append(GString *text, const char *name, const char *reserved)
{
	while (*name) {
		unsigned char byte = *name;
		gunichar character = byte < 0x80 ? byte : g_utf8_get_char_validated(name, -1);
		bool valid = g_unichar_validate(character);
		const char *next = valid ? g_utf8_next_char(name) : name + 1;

		if (!valid || (byte < 0x80 && (g_ascii_iscntrl(byte) || strchr(reserved, byte))))
			g_string_append_printf(text, "\\x%02x", byte);
		else if (byte >= 0x80 && is_unsafe(character))
			g_string_append_printf(text, "\\u%04x", character);
		else
			g_string_append_len(text, name, next - name);
		name = next;
	}
}

bool escape_is_plain(const char *name)
{
	while (g_ascii_isprint(*name))
		name++;
	return !*name;
}
