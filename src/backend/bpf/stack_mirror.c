#include "backend/bpf/stack_mirror.h"

#include <glib.h>
#include <string.h>

void stack_mirror_clear(struct stack_mirror *mirror)
{
	for (size_t index = 0; index < STACK_MIRROR_PAGES; index++)
		g_clear_pointer(&mirror->pages[index], g_free);
}

void stack_mirror_take(struct stack_mirror *mirror, const struct stack_page_record *record,
		       struct snapshot *memory)
{
	u8 **page = &mirror->pages[record->mirror_page];
	size_t offset = record->address % PAGE_BYTES, taken = 0;

	if (!*page)
		*page = g_malloc0(PAGE_BYTES);
	for (size_t block = 0; block < STACK_PAGE_BLOCKS; block++)
		if (record->changed >> block & 1)
			memcpy(*page + block * STACK_BLOCK_BYTES, record->blocks[taken++],
			       STACK_BLOCK_BYTES);
	snapshot_add(memory, record->address, *page + offset, PAGE_BYTES - offset);
}
