/* kallsyms gives no sizes, and still no address may take a neighbour's name. */
#include "unit.h"

#include <unistd.h>

#include "symbolize/kallsyms.h"

static char *file_with(const char *text)
{
	char *path;

	close(g_file_open_tmp(NULL, &path, NULL));
	g_file_set_contents(path, text, -1, NULL);
	return path;
}

static const char *name_at(const struct kernel_symbols *symbols, u64 address)
{
	return kernel_symbols_find(symbols, address).name ?: "";
}

static void names_end_with_their_code(void **state)
{
	g_autofree char *kallsyms =
		file_with("1000 T __alias\n1000 T first\n1ff0 t __pfx_second\n"
			  "2000 t second\n3000 T _etext\n4000 D data\n5000 t at_exit\n"
			  "9000 t in_module\t[disk]\n");
	g_autofree char *modules = file_with("disk 4096 0 - Live 0x9000\n");
	struct kernel_symbols *symbols = kernel_symbols_load(kallsyms, modules);

	assert_string_equal(name_at(symbols, 0xfff), "");
	assert_string_equal(name_at(symbols, 0x1000), "first");
	assert_string_equal(name_at(symbols, 0x2fff), "second");
	assert_string_equal(name_at(symbols, 0x4000), "");
	assert_string_equal(name_at(symbols, 0x8000), "");
	assert_string_equal(name_at(symbols, 0x9fff), "in_module");
	assert_string_equal(kernel_symbols_find(symbols, 0x9000).module, "disk");
	assert_string_equal(kernel_symbols_find(symbols, 0x1000).module, "kernel");
	assert_string_equal(name_at(symbols, 0xa000), "");
	kernel_symbols_free(symbols);
	unlink(kallsyms);
	unlink(modules);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(names_end_with_their_code) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
