#include "elf/binary.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

#include "abi/platform.h"

/* Limits program and section headers, which are searched linearly. Linkers write a few dozen. */
#define HEADER_ROWS_MAX 1024
/* A sparse file costs nothing to create, so the file's size is no useful limit. */
#define TABLE_MAX_BYTES (512UL << 20)

struct binary {
	u8 *image;
	size_t size;
	Elf *elf;
	const Elf64_Phdr *segments;
	size_t segment_count;
	int fd; /* -1 for an in-memory copy */
	struct stat status;
};

/* An e_shnum of 0 with a section table means extended numbering, which could exceed the limit. */
static bool has_usable_header(const Elf64_Ehdr *header)
{
	return header->e_machine == PLATFORM_ELF_MACHINE &&
	       header->e_ident[EI_DATA] == PLATFORM_ELF_DATA &&
	       header->e_phnum <= HEADER_ROWS_MAX && header->e_phoff % sizeof(u64) == 0 &&
	       header->e_shnum <= HEADER_ROWS_MAX && (header->e_shnum || !header->e_shoff);
}

/* Reserves an extra page of zeros, which ends a string whose NUL is overwritten after our check. */
static void *reserve(size_t size)
{
	return size < sizeof(Elf64_Ehdr) ? MAP_FAILED
					 : mmap(NULL, size + PAGE_BYTES, PROT_READ | PROT_WRITE,
						MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
}

/* Takes ownership of the mapping. */
static struct binary *from_image(void *image, size_t size)
{
	struct binary *binary = g_new0(struct binary, 1);

	elf_version(EV_CURRENT);
	binary->fd = -1;
	binary->image = image;
	binary->size = size;
	binary->elf = has_usable_header(image) ? elf_memory(image, size) : NULL;

	const Elf64_Ehdr *header = binary->elf ? elf64_getehdr(binary->elf) : NULL;

	if (header && elf_getphdrnum(binary->elf, &binary->segment_count) == 0)
		binary->segments = elf64_getphdr(binary->elf);
	/* A dwz supplementary file has no program headers. */
	if (!header || (header->e_phnum && !binary->segments))
		g_clear_pointer(&binary, binary_free);
	else if (!binary->segments)
		binary->segment_count = 0;
	return binary;
}

/* The SIGBUS handler: a truncated file then reads as zeros. binary_is_intact() detects that. */
static void replace_missing_page(int number, siginfo_t *fault, void *context)
{
	void *page = (void *)((uintptr_t)fault->si_addr & ~(PAGE_BYTES - 1));

	if (fault->si_code != BUS_ADRERR ||
	    mmap(page, PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS,
		 -1, 0) == MAP_FAILED)
		signal(number, SIG_DFL);
}

struct binary *binary_open(int fd)
{
	struct stat status;

	sigaction(
		SIGBUS,
		&(struct sigaction){ .sa_sigaction = replace_missing_page, .sa_flags = SA_SIGINFO },
		NULL);

	void *image = fstat(fd, &status) == 0 ? reserve(status.st_size) : MAP_FAILED;

	if (image == MAP_FAILED)
		return NULL;
	/* Writable, since libelf may convert in place; private, so that the file never changes. */
	if (mmap(image, status.st_size, PROT_READ | PROT_WRITE,
		 MAP_FIXED | MAP_PRIVATE | MAP_NORESERVE, fd, 0) == MAP_FAILED) {
		munmap(image, status.st_size + PAGE_BYTES);
		return NULL;
	}

	struct binary *binary = from_image(image, status.st_size);

	if (binary) {
		binary->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
		binary->status = status;
	}
	/* Only binary_is_intact() needs the descriptor. Give it up before RLIMIT_NOFILE is near. */
	if (binary && binary->fd > sysconf(_SC_OPEN_MAX) / 2) {
		close(binary->fd);
		binary->fd = -1;
	}
	return binary;
}

void binary_release_pages(const struct binary *binary)
{
	/* An in-memory copy has no status, and no file to read its pages from again. */
	u64 size = binary->status.st_size;

	for (size_t index = 0; index < binary->segment_count; index++) {
		const Elf64_Phdr *segment = &binary->segments[index];
		/* Only whole pages after the first, since libelf may have written to headers. */
		u64 first = MIN(segment->p_offset, size) / PAGE_BYTES + 1;
		u64 end = MIN(segment->p_offset + segment->p_filesz, size) / PAGE_BYTES;

		if (segment->p_type == PT_LOAD && first < end)
			madvise(binary->image + first * PAGE_BYTES, (end - first) * PAGE_BYTES,
				MADV_DONTNEED);
	}
}

bool binary_same_contents(const struct stat *one, const struct stat *other)
{
	return one->st_dev == other->st_dev && one->st_size == other->st_size &&
	       one->st_mtim.tv_sec == other->st_mtim.tv_sec &&
	       one->st_mtim.tv_nsec == other->st_mtim.tv_nsec;
}

bool binary_is_intact(const struct binary *binary)
{
	struct stat now;

	return binary->fd < 0 ||
	       (fstat(binary->fd, &now) == 0 && binary_same_contents(&binary->status, &now));
}

struct binary *binary_open_copy(const void *bytes, size_t size)
{
	void *image = reserve(size);

	return image == MAP_FAILED ? NULL : from_image(memcpy(image, bytes, size), size);
}

struct binary *binary_open_vdso(void)
{
	const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);

	if (!header)
		return NULL;
	return binary_open_copy(header,
				header->e_shoff + (size_t)header->e_shnum * header->e_shentsize);
}

void binary_free(struct binary *binary)
{
	if (!binary)
		return;
	elf_end(binary->elf);
	if (binary->fd >= 0)
		close(binary->fd);
	munmap(binary->image, binary->size + PAGE_BYTES);
	g_free(binary);
}

Elf *binary_elf(const struct binary *binary)
{
	return binary->elf;
}

bool binary_code_address(const struct binary *binary, u64 offset, u64 size, u64 *address)
{
	for (size_t index = 0; index < binary->segment_count; index++) {
		const Elf64_Phdr *segment = &binary->segments[index];

		if (segment->p_type == PT_LOAD && segment->p_flags & PF_X &&
		    offset < segment->p_offset + segment->p_filesz &&
		    segment->p_offset < offset + size) {
			*address = offset + segment->p_vaddr - segment->p_offset;
			return true;
		}
	}
	return false;
}

const u8 *binary_bytes(const struct binary *binary, u64 address, size_t *size)
{
	for (size_t index = 0; index < binary->segment_count; index++) {
		const Elf64_Phdr *segment = &binary->segments[index];
		u64 within = address - segment->p_vaddr;

		if (segment->p_type != PT_LOAD || within >= segment->p_filesz ||
		    segment->p_offset >= binary->size || within >= binary->size - segment->p_offset)
			continue;
		*size = MIN(segment->p_filesz, binary->size - segment->p_offset) - within;
		return binary->image + segment->p_offset + within;
	}
	*size = 0;
	return NULL;
}

bool binary_read(const struct binary *binary, void *to, size_t size, u64 address)
{
	size_t available;
	const u8 *bytes = binary_bytes(binary, address, &available);

	if (!bytes || size > available)
		return false;
	memcpy(to, bytes, size);
	return true;
}

Elf_Data *binary_table(Elf_Scn *section, size_t alignment)
{
	GElf_Shdr header;

	if (!gelf_getshdr(section, &header) || header.sh_flags & SHF_COMPRESSED ||
	    header.sh_size > TABLE_MAX_BYTES || header.sh_offset % alignment)
		return NULL;

	Elf_Data *data = elf_getdata(section, NULL);

	return data && data->d_buf ? data : NULL;
}

/* Requires a final NUL, so that every offset in the table starts a terminated string. */
static const Elf_Data *string_table(const struct binary *binary, size_t index)
{
	const Elf_Data *strings = binary_table(elf_getscn(binary->elf, index), 1);

	return strings && strings->d_size && !((const char *)strings->d_buf)[strings->d_size - 1]
		       ? strings
		       : NULL;
}

static char *string_at(const Elf_Data *strings, u64 offset)
{
	return strings && offset < strings->d_size ? (char *)strings->d_buf + offset : NULL;
}

Elf_Scn *binary_section(const struct binary *binary, const char *name, GElf_Shdr *header)
{
	const Elf_Data *names = string_table(binary, elf64_getehdr(binary->elf)->e_shstrndx);

	for (Elf_Scn *section = NULL; names && (section = elf_nextscn(binary->elf, section));)
		if (gelf_getshdr(section, header) &&
		    g_strcmp0(string_at(names, header->sh_name), name) == 0)
			return section;
	return NULL;
}

static Elf_Data *data_of_type(const struct binary *binary, u32 type, GElf_Shdr *header)
{
	for (Elf_Scn *section = NULL; (section = elf_nextscn(binary->elf, section));)
		if (gelf_getshdr(section, header) && header->sh_type == type)
			return binary_table(section, sizeof(u64));
	return NULL;
}

/* The dynamic section's first string with `tag` that equals `wanted`, unless that is NULL. */
static const char *dynamic_string(const struct binary *binary, s64 tag, const char *wanted)
{
	GElf_Shdr header;
	Elf_Data *data = data_of_type(binary, SHT_DYNAMIC, &header);
	GElf_Dyn entry;

	for (int index = 0; data && gelf_getdyn(data, index, &entry); index++) {
		if (entry.d_tag != tag)
			continue;

		const char *string =
			string_at(string_table(binary, header.sh_link), entry.d_un.d_val);

		if (!wanted || g_strcmp0(string, wanted) == 0)
			return string;
	}
	return NULL;
}

const char *binary_soname(const struct binary *binary)
{
	return dynamic_string(binary, DT_SONAME, NULL);
}

bool binary_is_program(const struct binary *binary)
{
	bool has_loader = false;

	for (size_t index = 0; index < binary->segment_count; index++)
		has_loader |= binary->segments[index].p_type == PT_INTERP;
	/* A few shared libraries, such as libc, have PT_INTERP too. */
	return elf64_getehdr(binary->elf)->e_type == ET_EXEC ||
	       (has_loader && !binary_soname(binary));
}

char *binary_loader(const struct binary *binary)
{
	for (size_t index = 0; index < binary->segment_count; index++) {
		const GElf_Phdr *segment = &binary->segments[index];
		size_t size;
		const u8 *path = segment->p_type == PT_INTERP
					 ? binary_bytes(binary, segment->p_vaddr, &size)
					 : NULL;

		if (path)
			return g_strndup((const char *)path, MIN(size, PATH_MAX));
	}
	return NULL;
}

bool binary_needs(const struct binary *binary, const char *soname)
{
	return dynamic_string(binary, DT_NEEDED, soname);
}

GPtrArray *binary_needed(const struct binary *binary)
{
	GPtrArray *names = g_ptr_array_new();
	GElf_Shdr header;
	Elf_Data *data = data_of_type(binary, SHT_DYNAMIC, &header);
	GElf_Dyn entry;

	for (int index = 0; data && gelf_getdyn(data, index, &entry); index++) {
		char *name =
			entry.d_tag == DT_NEEDED
				? string_at(string_table(binary, header.sh_link), entry.d_un.d_val)
				: NULL;

		if (name)
			g_ptr_array_add(names, name);
	}
	return names;
}

bool binary_file_offset(const struct binary *binary, u64 address, u64 *offset)
{
	for (size_t index = 0; index < binary->segment_count; index++) {
		const Elf64_Phdr *segment = &binary->segments[index];

		if (segment->p_type == PT_LOAD && segment->p_flags & PF_X &&
		    address - segment->p_vaddr < segment->p_filesz) {
			*offset = address - segment->p_vaddr + segment->p_offset;
			return true;
		}
	}
	return false;
}

struct symbol_table binary_symbol_table(const struct binary *binary, u32 type)
{
	GElf_Shdr header;
	const Elf_Data *entries = data_of_type(binary, type, &header);
	const Elf_Data *strings = entries ? string_table(binary, header.sh_link) : NULL;

	if (!strings)
		return (struct symbol_table){ 0 };
	return (struct symbol_table){ entries->d_buf, entries->d_size / sizeof(Elf64_Sym),
				      strings->d_buf, strings->d_size };
}

const char *symbol_table_name(const struct symbol_table *table, size_t index)
{
	if (index >= table->count || table->entries[index].st_name >= table->strings_size)
		return "";
	return table->strings + table->entries[index].st_name;
}

bool binary_find_symbol(const struct binary *binary, u32 table, const char *name,
			struct symbol *symbol)
{
	struct symbol_table symbols = binary_symbol_table(binary, table);

	for (size_t index = 0; index < symbols.count; index++) {
		const Elf64_Sym *entry = &symbols.entries[index];
		const char *candidate = symbol_table_name(&symbols, index);

		if (entry->st_shndx != SHN_UNDEF && strcmp(candidate, name) == 0) {
			*symbol = (struct symbol){ entry->st_value, entry->st_size, candidate };
			return true;
		}
	}
	return false;
}
