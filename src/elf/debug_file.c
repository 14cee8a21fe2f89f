#include "elf/debug_file.h"

#include <dlfcn.h>
#include <elfutils/libdwelf.h>
#include <errno.h>
#include <fcntl.h>
#include <lzma.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#define DEBUG_ROOT "/usr/lib/debug"
#define UNPACKED_MAX_BYTES (256UL << 20)
#define CHECKSUMMED_MAX_BYTES (2UL << 30)
#define BUILD_ID_MAX_BYTES 64
#define DEBUGINFOD_LIBRARY "libdebuginfod.so.1"

static char *in_hex(const void *bytes, ssize_t size)
{
	if (size < 2 || size > BUILD_ID_MAX_BYTES)
		return NULL;

	GString *text = g_string_new(NULL);

	for (ssize_t index = 0; index < size; index++)
		g_string_append_printf(text, "%02x", ((const u8 *)bytes)[index]);
	return g_string_free(text, false);
}

char *debug_file_build_id(const struct binary *binary)
{
	const void *bytes = NULL;
	ssize_t size = dwelf_elf_gnu_build_id(binary_elf(binary), &bytes);

	return in_hex(bytes, size);
}

/* Closes `fd`. Matches by build id or, if `id` is NULL, by the CRC from .gnu_debuglink. */
static struct binary *open_if_matching(int fd, const char *id, GElf_Word checksum)
{
	if (fd < 0)
		return NULL;

	struct binary *debug = binary_open(fd);
	g_autofree char *its_id = debug ? debug_file_build_id(debug) : NULL;
	size_t size = 0;
	const void *bytes = debug ? elf_rawfile(binary_elf(debug), &size) : NULL;

	close(fd);
	if (debug && (id ? g_strcmp0(id, its_id) != 0
			 : size > CHECKSUMMED_MAX_BYTES || crc32_z(0, bytes, size) != checksum))
		g_clear_pointer(&debug, binary_free);
	return debug;
}

static struct binary *find_by_id(const char *id, debug_file_opener *open_file, void *context)
{
	g_autofree char *path = g_strdup_printf(DEBUG_ROOT "/.build-id/%.2s/%s.debug", id, id + 2);

	return open_if_matching(open_file(path, context), id, 0)
		       ?: open_if_matching(open(path, O_RDONLY | O_CLOEXEC), id, 0);
}

struct binary *debug_file_find_shared(Dwarf *dwarf, const char *path, debug_file_opener *open_file,
				      void *context)
{
	const void *bytes = NULL;
	const char *link;
	ssize_t size = dwelf_dwarf_gnu_debugaltlink(dwarf, &link, &bytes);
	g_autofree char *id = in_hex(bytes, size);

	if (!id)
		return NULL;

	g_autofree char *folder = g_path_get_dirname(path);
	g_autofree char *by_link = g_build_filename(link[0] == '/' ? "" : folder, link, NULL);

	return open_if_matching(open_file(by_link, context), id, 0)
		       ?: find_by_id(id, open_file, context);
}

struct binary *debug_file_find(const struct binary *binary, const char *path,
			       debug_file_opener *open_file, void *context)
{
	static const char *const around_folder[][2] = { { "", "" },
							{ "", "/.debug" },
							{ DEBUG_ROOT, "" } };
	g_autofree char *id = debug_file_build_id(binary);
	g_autofree char *folder = g_path_get_dirname(path);
	GElf_Word checksum = 0;
	const char *link = dwelf_elf_gnu_debuglink(binary_elf(binary), &checksum);
	struct binary *debug = id ? find_by_id(id, open_file, context) : NULL;

	if (!link || strchr(link, '/'))
		return debug;
	for (size_t index = 0; index < G_N_ELEMENTS(around_folder) && !debug; index++) {
		g_autofree char *by_link = g_strconcat(around_folder[index][0], folder,
						       around_folder[index][1], "/", link, NULL);

		if (!g_str_equal(by_link, path))
			debug = open_if_matching(open_file(by_link, context), id, checksum);
	}
	return debug;
}

struct binary *debug_file_unpack(const struct binary *binary)
{
	GElf_Shdr header;
	const Elf_Data *packed = binary_table(binary_section(binary, ".gnu_debugdata", &header), 1);
	lzma_stream stream = LZMA_STREAM_INIT;
	u8 piece[1 << 14];

	if (!packed || lzma_stream_decoder(&stream, UNPACKED_MAX_BYTES, 0) != LZMA_OK)
		return NULL;

	g_autoptr(GByteArray) image = g_byte_array_new();
	lzma_ret status = LZMA_OK;

	stream.next_in = packed->d_buf;
	stream.avail_in = packed->d_size;
	while (status == LZMA_OK && image->len < UNPACKED_MAX_BYTES) {
		stream.next_out = piece;
		stream.avail_out = sizeof(piece);
		status = lzma_code(&stream, LZMA_FINISH);
		g_byte_array_append(image, piece, sizeof(piece) - stream.avail_out);
	}
	lzma_end(&stream);
	return status == LZMA_STREAM_END ? binary_open_copy(image->data, image->len) : NULL;
}

bool debug_file_has_servers(void)
{
	const char *urls = g_getenv("DEBUGINFOD_URLS");

	return urls && urls[strspn(urls, " ")];
}

struct binary *debug_file_download(const struct binary *binary, GError **error)
{
	g_autofree char *id = debug_file_build_id(binary);

	if (!id || !debug_file_has_servers())
		return NULL;

	/* Loaded on demand: it pulls in libcurl and a TLS library, which nothing else needs. */
	void *library = dlopen(DEBUGINFOD_LIBRARY, RTLD_NOW);
	void *(*begin)(void) = library ? dlsym(library, "debuginfod_begin") : NULL;
	void *client = begin ? begin() : NULL;

	if (!client) {
		g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_NOSYS,
			    "DEBUGINFOD_URLS is set, but " DEBUGINFOD_LIBRARY " cannot be loaded\n"
			    "Install it (Debian: libdebuginfod1).");
		return NULL;
	}

	int (*find)(void *, const char *, int, char **) =
		dlsym(library, "debuginfod_find_debuginfo");
	void (*end)(void *) = dlsym(library, "debuginfod_end");
	int fd = find(client, id, 0, NULL);

	end(client);
	if (fd < 0 && fd != -ENOENT)
		g_set_error(
			error, G_FILE_ERROR, g_file_error_from_errno(-fd),
			"debuginfod failed, so some names are missing: %s\nCheck DEBUGINFOD_URLS.",
			g_strerror(-fd));
	return open_if_matching(fd, id, 0);
}
