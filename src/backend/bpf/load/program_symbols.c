#include "backend/bpf/load/program_symbols.h"

#include <bpf/bpf.h>
#include <unistd.h>

#include "elf/binary.h"

/* The kernel's limit for one program. */
#define FUNCTIONS_MAX 256

static void add_program(GArray *symbols, GStringChunk *names, int fd)
{
	u64 addresses[FUNCTIONS_MAX] = { 0 };
	u32 sizes[FUNCTIONS_MAX] = { 0 };
	struct bpf_prog_info info = { .nr_jited_ksyms = FUNCTIONS_MAX,
				      .jited_ksyms = (uintptr_t)addresses,
				      .nr_jited_func_lens = FUNCTIONS_MAX,
				      .jited_func_lens = (uintptr_t)sizes };
	u32 size = sizeof(info);

	if (bpf_obj_get_info_by_fd(fd, &info, &size) < 0)
		return;

	g_autoptr(GString) name = g_string_new("bpf_prog_");

	for (size_t index = 0; index < sizeof(info.tag); index++)
		g_string_append_printf(name, "%02x", info.tag[index]);
	if (info.name[0])
		g_string_append_printf(name, "_%.*s", (int)sizeof(info.name), info.name);
	for (u32 index = 0; index < FUNCTIONS_MAX && addresses[index]; index++) {
		struct symbol symbol = { addresses[index], sizes[index],
					 g_string_chunk_insert_const(names, name->str) };

		g_array_append_val(symbols, symbol);
	}
}

bool bpf_programs_are_newer(u32 newest)
{
	return bpf_prog_get_next_id(newest, &newest) == 0;
}

GArray *bpf_programs_list(GStringChunk *names, u32 *newest)
{
	GArray *symbols = g_array_new(false, false, sizeof(struct symbol));

	for (u32 id = 0; bpf_prog_get_next_id(id, &id) == 0;) {
		int fd = bpf_prog_get_fd_by_id(id);

		*newest = id;
		if (fd >= 0) {
			add_program(symbols, names, fd);
			close(fd);
		}
	}
	return symbols;
}
