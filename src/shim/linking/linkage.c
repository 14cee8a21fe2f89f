#include "shim/linking/linkage.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "shim/linking/loaded_file.h"

/* Before glibc 2.34 they are in libdl, which not every program links. */
#pragma weak dlsym
#pragma weak dlerror

static int find_shim(struct dl_phdr_info *file, size_t size, void *pointer)
{
	struct dl_phdr_info *shim = pointer;

	*shim = (struct dl_phdr_info){ file->dlpi_addr, file->dlpi_name, file->dlpi_phdr,
				       file->dlpi_phnum };
	return loaded_file_segment(file, PT_LOAD, find_shim) != NULL;
}

static void bind_slot(const struct dl_phdr_info *shim, const struct import_slot *slot, void *unused)
{
	if (ELF64_ST_BIND(slot->symbol->st_info) != STB_WEAK || (s64)*slot->address != slot->addend)
		return;

	char *found = dlsym(RTLD_DEFAULT, slot->name);

	if (found)
		loaded_file_replace(slot->address, loaded_file_is_relro(shim, slot->address),
				    (void *)slot->addend, found + slot->addend);
}

void linkage_bind_weak(void)
{
	struct dl_phdr_info shim;

	if (!dlsym || !dlerror || !dl_iterate_phdr(find_shim, &shim))
		return;
	loaded_file_visit_imports(&shim, bind_slot, NULL);
	/* Clear the error, so that the program's next dlerror() does not return it. */
	dlerror();
}

bool linkage_was_preloaded(void)
{
	const char *list = getenv("LD_PRELOAD");
	struct dl_phdr_info shim;

	return list && dl_iterate_phdr(find_shim, &shim) && strstr(list, shim.dlpi_name);
}
