#include "format/html/numbers.h"

/* A multiple of three, so that base64 chunks concatenate without padding. */
#define CHUNK_BYTES 49152U

struct html_numbers html_numbers_begin(const char *id, FILE *file)
{
	fprintf(file, "<script id=\"%s\" type=\"text/plain\">", id);
	return (struct html_numbers){ file, g_string_new(NULL) };
}

static void flush(struct html_numbers *numbers, size_t size)
{
	g_autofree char *chunk = g_base64_encode((const uint8_t *)numbers->bytes->str, size);

	fputs(chunk, numbers->file);
	g_string_erase(numbers->bytes, 0, (gssize)size);
}

void html_numbers_add(struct html_numbers *numbers, uint64_t number)
{
	for (; number >= 0x80; number >>= 7)
		g_string_append_c(numbers->bytes, (char)(number | 0x80));
	g_string_append_c(numbers->bytes, (char)number);
	if (numbers->bytes->len >= CHUNK_BYTES)
		flush(numbers, CHUNK_BYTES);
}

void html_numbers_end(struct html_numbers *numbers)
{
	flush(numbers, numbers->bytes->len);
	fputs("</script>\n", numbers->file);
	g_string_free(numbers->bytes, TRUE);
}
