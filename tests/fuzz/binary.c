/* Fuzzes the ELF readers. An input is a whole file, without a prefix, and its own debug file. */
#include "fuzz.h"

#include <sys/mman.h>
#include <unistd.h>

#include "elf/code.h"
#include "elf/decode.h"
#include "elf/source_map.h"
#include "elf/symbols.h"
#include "elf/table_names/references.h"
#include "elf/table_names/table_names.h"
#include "elf/usdt_notes.h"
#include "runtime/runtime.h"

#define PATH "/folder/file"
#define FUNCTIONS_MAX 12
#define TEXT_PLACES 8
#define BUILTIN_PLACES 64

/* From AddressSanitizer, which cannot otherwise tell where a mapped file ends. */
void __asan_poison_memory_region(const volatile void *start, size_t size);
void __asan_unpoison_memory_region(const volatile void *start, size_t size);

struct fuzzed_file {
	struct input input;
	struct binary *binary;
	struct code *code;
	struct source_map *source;
};

static int open_copy(const char *path, void *context)
{
	const struct input *input = context;
	int fd = memfd_create("debug", MFD_CLOEXEC);

	fuzz_touch(path);
	g_assert_true(write(fd, input->bytes, input->size) == (ssize_t)input->size);
	return fd;
}

static struct binary *find_debug(void *context)
{
	struct fuzzed_file *file = context;

	return debug_file_find(file->binary, PATH, open_copy, &file->input);
}

static void look_up(struct fuzzed_file *file, u64 address)
{
	const struct symbol *symbol = code_symbol(file->code, address);
	g_autoptr(GArray) places = file->source ? source_map_find(file->source, address) : NULL;

	if (symbol)
		g_free(symbols_display_name(symbol->name));
	code_sole_symbol(file->code, address);
	for (guint index = 0; places && index < places->len; index++) {
		const struct source_place *place =
			&g_array_index(places, struct source_place, index);

		g_free(symbols_display_name(place->function ?: ""));
		fuzz_touch(place->path);
	}
}

static void look_up_functions(struct fuzzed_file *file, u32 type)
{
	const struct binary *binary = file->binary;
	struct symbol_table table = binary_symbol_table(binary, type);

	for (size_t index = 0, found = 0; index < table.count && found < FUNCTIONS_MAX; index++) {
		const Elf64_Sym *entry = &table.entries[index];
		struct symbol function = { entry->st_value, entry->st_size };

		if (ELF64_ST_TYPE(entry->st_info) != STT_FUNC || !entry->st_value)
			continue;
		found++;
		look_up(file, function.address + function.size / 2);
		g_array_unref(decode_addresses(binary, &function));
		g_array_unref(decode_callees(binary, &function));
		g_array_unref(decode_parts(binary, &function));
		decode_has_compare_exchange(binary, &function);
		decode_tls_variable(binary, &function, &(struct tls_variable){ 0 });
		decode_operand(binary, &function, "48.b", 1, &(u32){ 0 });
	}
}

static void read_code(struct fuzzed_file *file)
{
	GElf_Shdr text;

	file->code = code_new(file->binary, find_debug, file);
	file->source =
		source_map_open(code_debug_binary(file->code), PATH, open_copy, &file->input);
	if (binary_section(file->binary, ".text", &text))
		for (u64 place = 0; place < TEXT_PLACES; place++)
			look_up(file, text.sh_addr + text.sh_size / TEXT_PLACES * place);
	look_up_functions(file, SHT_SYMTAB);
	look_up_functions(file, SHT_DYNSYM);
	source_map_free(file->source);
	code_free(file->code);
}

static void read_headers(const struct binary *binary)
{
	g_autoptr(GPtrArray) needed = binary_needed(binary);
	g_autoptr(GArray) probes = usdt_notes_list(binary);

	binary_is_program(binary);
	binary_code_address(binary, 0, PAGE_BYTES, &(u64){ 0 });
	binary_file_offset(binary, PAGE_BYTES, &(u64){ 0 });
	g_free(binary_loader(binary));
	fuzz_touch(binary_soname(binary));
	for (guint index = 0; index < needed->len; index++)
		fuzz_touch(needed->pdata[index]);
	if (probes->len)
		usdt_notes_have(probes, g_array_index(probes, struct usdt_probe, 0).provider,
				"line");
	for (guint index = 0; index < probes->len; index++)
		fuzz_touch(g_array_index(probes, struct usdt_probe, index).arguments);
}

static void recognise(const struct binary *binary)
{
	g_autoptr(GError) refusal = NULL;
	g_autofree struct runtime *runtime = runtime_recognise(binary, &refusal);

	if (!runtime)
		return;
	runtime_describe(runtime, PAGE_BYTES, &(struct loaded_binary){ binary });
	runtime_role(runtime, PAGE_BYTES);
}

static void read_builtins(const struct binary *binary)
{
	struct table_names *names = runtime_read_builtins(binary, "/site-packages/package/file");
	GElf_Shdr text;

	if (binary_section(binary, ".text", &text)) {
		for (u64 place = 0; place < BUILTIN_PLACES; place++) {
			u64 address = text.sh_addr + text.sh_size / BUILTIN_PLACES * place;

			fuzz_touch(table_names_find(names, address, CALL_BY_POINTER).name);
			references_calls_pointer(binary, address);
		}
	}
	table_names_free(names);
}

int LLVMFuzzerTestOneInput(const u8 *bytes, size_t size)
{
	struct fuzzed_file file = { { bytes, size }, binary_open_copy(bytes, size) };

	if (!file.binary)
		return 0;

	const char *end = elf_rawfile(binary_elf(file.binary), NULL) + size;

	__asan_poison_memory_region(end, PAGE_BYTES - size % PAGE_BYTES);
	read_headers(file.binary);
	recognise(file.binary);
	read_builtins(file.binary);
	read_code(&file);
	__asan_unpoison_memory_region(end, PAGE_BYTES - size % PAGE_BYTES);
	binary_free(file.binary);
	return 0;
}
