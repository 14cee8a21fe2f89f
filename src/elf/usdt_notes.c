#include "elf/usdt_notes.h"

#include <string.h>

#define NOTE_TYPE_STAPSDT 3

struct note_addresses {
	u64 address, base, semaphore;
};

/* Returns a note's next string. After an unterminated one, this and later calls return NULL. */
static const char *next_string(const char **at, const char *end)
{
	const char *string = *at, *last = string ? memchr(string, '\0', end - string) : NULL;

	*at = last ? last + 1 : NULL;
	return last ? string : NULL;
}

GArray *usdt_notes_list(const struct binary *binary)
{
	GArray *probes = g_array_new(false, false, sizeof(struct usdt_probe));
	GElf_Shdr header, base;
	Elf_Scn *section = binary_section(binary, ".note.stapsdt", &header);
	Elf_Data *data = binary_table(section, sizeof(u32));
	bool has_base = binary_section(binary, ".stapsdt.base", &base);
	size_t name, body;
	GElf_Nhdr note;

	for (size_t at = 0; data && (at = gelf_getnote(data, at, &note, &name, &body));) {
		struct note_addresses addresses;

		if (note.n_type != NOTE_TYPE_STAPSDT || note.n_descsz < sizeof(addresses))
			continue;

		const char *start = (const char *)data->d_buf + body,
			   *text = start + sizeof(addresses);

		memcpy(&addresses, start, sizeof(addresses));

		/* Prelinking moves the code but not the notes; .stapsdt.base shows how far. */
		u64 shift = has_base && addresses.base ? base.sh_addr - addresses.base : 0;
		struct usdt_probe probe = { .address = addresses.address + shift,
					    .semaphore = addresses.semaphore
								 ? addresses.semaphore + shift
								 : 0 };

		probe.provider = next_string(&text, start + note.n_descsz);
		probe.name = next_string(&text, start + note.n_descsz);
		probe.arguments = next_string(&text, start + note.n_descsz) ?: "";
		if (probe.name)
			g_array_append_val(probes, probe);
	}
	return probes;
}

bool usdt_notes_have(const GArray *probes, const char *provider, const char *name)
{
	for (guint index = 0; index < probes->len; index++) {
		const struct usdt_probe *probe = &g_array_index(probes, struct usdt_probe, index);

		if (g_str_equal(probe->provider, provider) &&
		    (!name || g_str_equal(probe->name, name)))
			return true;
	}
	return false;
}
