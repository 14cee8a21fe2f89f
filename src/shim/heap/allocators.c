#include "shim/heap/allocators.h"

#include <link.h>
#include <string.h>

#include "abi/types.h"

#define CODE_MAX 8

static struct span code[CODE_MAX];

/* musl is not listed, because its calloc calls malloc through the PLT. */
static bool is_self_contained(const char *path)
{
	static const char *const names[] = { "libc.so.6", "libjemalloc.so", "libtcmalloc",
					     "libmimalloc" };
	const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;

	for (size_t index = 0; index < sizeof(names) / sizeof(*names); index++)
		if (strncmp(name, names[index], strlen(names[index])) == 0)
			return true;
	return false;
}

static int add_file(struct dl_phdr_info *file, size_t size, void *context)
{
	size_t *count = context;

	if (!is_self_contained(file->dlpi_name))
		return 0;
	for (const Elf64_Phdr *header = file->dlpi_phdr;
	     header < file->dlpi_phdr + file->dlpi_phnum; header++)
		if (header->p_type == PT_LOAD && header->p_flags & PF_X && *count < CODE_MAX)
			code[(*count)++] =
				(struct span){ file->dlpi_addr + header->p_vaddr, header->p_memsz };
	return 0;
}

void allocators_find(void)
{
	size_t count = 0;

	dl_iterate_phdr(add_file, &count);
	memset(code + count, 0, (CODE_MAX - count) * sizeof(*code));
}

bool allocators_include(const void *function)
{
	for (const struct span *span = code; span < code + CODE_MAX; span++)
		if ((u64)function - span->address < span->size)
			return true;
	return false;
}
