/* Names the C methods that an optimised instruction calls directly, and so without a frame. */
#include "elf/table_names/table_names.h"
#include "runtime/ruby/ruby.h"

static const struct exported_name operators[] = {
	{ "rb_reg_match", "Regexp#=~" }, /* String#=~ is the same call, with the operands swapped */
	{ "rb_str_plus", "String#+" },
	{ "rb_ary_plus", "Array#+" },
	{ "rb_hash_aref", "Hash#[]" },
	{ "rb_hash_aset", "Hash#[]=" },
	{ 0 },
};

struct table_names *ruby_read_operators(const struct binary *binary, const char *in_library)
{
	if (!binary_find_symbol(binary, SHT_DYNSYM, "rb_thread_current", &(struct symbol){ 0 }))
		return NULL;

	g_autoptr(GArray) entries = table_entries_new();

	table_entries_add_exported(entries, binary, operators);
	return table_names_new(binary, functions_load(binary), NULL, entries);
}
