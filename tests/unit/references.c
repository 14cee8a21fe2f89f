/* The decoder finds the calls that objdump finds in the C library, which has all kinds of code. */
#include "unit.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "elf/functions.h"
#include "elf/table_names/references.h"

struct calls {
	u64 count, sum_of_targets;
};

static void count_call(enum reference_kind kind, u64 target, void *context)
{
	struct calls *calls = context;

	if (kind == REFERENCE_CALL) {
		calls->count++;
		calls->sum_of_targets += target;
	}
}

/* Also checks the kind of each call, by the address of the instruction after it. */
static struct calls calls_by_objdump(const char *path, const struct binary *binary)
{
	const char *command[] = { "objdump", "-dj.text", "--no-show-raw-insn", path, NULL };
	g_autofree char *text = NULL;
	struct calls calls = { 0 };
	const char *operand = NULL;

	assert_true(g_spawn_sync(NULL, (char **)command, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL,
				 &text, NULL, NULL, NULL));
	for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
		if (!strstr(line, ":\t"))
			continue;
		if (operand)
			assert_int_equal(references_calls_pointer(binary, strtoull(line, NULL, 16)),
					 *operand == '*' && !strstr(operand, "(%rip)"));
		operand = strstr(line, "\tcall ") ?: strstr(line, " call ");
		if (operand)
			operand += strspn(operand + strlen(" call"), " ") + strlen(" call");
		if (operand && *operand != '*')
			count_call(REFERENCE_CALL, strtoull(operand, NULL, 16), &calls);
	}
	return calls;
}

static void calls_agree_with_objdump(void **state)
{
	Dl_info library;
	GElf_Shdr text;
	struct calls calls = { 0 };

	assert_true(dladdr(dlsym(RTLD_DEFAULT, "gnu_get_libc_version"), &library));

	int fd = open(library.dli_fname, O_RDONLY | O_CLOEXEC);
	struct binary *binary = binary_open(fd);
	struct functions *functions = functions_load(binary);
	struct calls expected = calls_by_objdump(library.dli_fname, binary);

	assert_non_null(binary_section(binary, ".text", &text));
	for (size_t index = 0; index < functions_count(functions); index++) {
		struct span code = functions_code(functions, index);

		if (code.address - text.sh_addr >= text.sh_size)
			continue;
		code.size = MIN(code.size, text.sh_addr + text.sh_size - code.address);
		references_list(binary, code, count_call, &calls);
	}
	assert_true(expected.count > 1000);
	assert_int_equal(calls.count, expected.count);
	assert_int_equal(calls.sum_of_targets, expected.sum_of_targets);
	functions_free(functions);
	binary_free(binary);
	close(fd);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(calls_agree_with_objdump) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}
