#include "format/import.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#define ZLIB_CONST
#include <zlib.h>

#include "format/input/readers.h"
#include "recording/heap.h"
#include "recording/store/store.h"

#define CHUNK_BYTES (1U << 20)
#define INPUT_MAX_BYTES (G_MAXUINT32 - CHUNK_BYTES)
#define UNPACKED_MAX_BYTES (1U << 30)
/* The ratio applies beyond this allowance, so that a decompression bomb is rejected early. */
#define UNPACKED_BASE_BYTES (64U << 20)
#define UNPACKED_RATIO_MAX 250
#define START_BYTES 16
#define GZIP_WINDOW_BITS (MAX_WBITS + 16)
#define SUPPORTED_FORMATS                                                                          \
	"transect reads its own recordings, pprof files, perf script's text and folded stacks."

static void *refuse(GError **error, const char *message)
{
	g_set_error_literal(error, G_FILE_ERROR, G_FILE_ERROR_INVAL, message);
	return NULL;
}

static void *refuse_size(GError **error)
{
	return refuse(error,
		      "it holds over 4 GB\nOnly a recording in a file of its own can be so large.");
}

static bool starts_with(GBytes *bytes, const char *start, size_t length)
{
	return g_bytes_get_size(bytes) >= length &&
	       memcmp(g_bytes_get_data(bytes, NULL), start, length) == 0;
}

static bool exceeds_limit(uint64_t unpacked, uint64_t packed)
{
	return unpacked >
	       MIN(UNPACKED_BASE_BYTES + packed * UNPACKED_RATIO_MAX, UNPACKED_MAX_BYTES);
}

/* Concatenated gzip members, as `cat a.gz b.gz` makes, are inflated into one buffer. */
static GBytes *gunzip(GBytes *packed, GError **error)
{
	g_autoptr(GByteArray) plain = g_byte_array_new();
	z_stream stream = { g_bytes_get_data(packed, NULL), g_bytes_get_size(packed) };
	int status = inflateInit2(&stream, GZIP_WINDOW_BITS);
	bool too_large = false;

	while (status == Z_OK && !too_large) {
		g_byte_array_set_size(plain, plain->len + CHUNK_BYTES);
		stream.next_out = plain->data + plain->len - CHUNK_BYTES;
		stream.avail_out = CHUNK_BYTES;
		status = inflate(&stream, Z_NO_FLUSH);
		g_byte_array_set_size(plain, plain->len - stream.avail_out);
		too_large = exceeds_limit(plain->len, g_bytes_get_size(packed) - stream.avail_in);
		if (status == Z_STREAM_END && stream.avail_in)
			status = inflateReset(&stream);
	}
	inflateEnd(&stream);
	if (too_large)
		return refuse(error, "it unpacks to over 1 GB, or to over 250 times its size\n"
				     "If that is expected, gunzip it first.");
	if (status != Z_STREAM_END)
		return refuse(error,
			      "the gzip data is truncated or damaged\nCopy it again, as binary.");
	return g_byte_array_free_to_bytes(g_steal_pointer(&plain));
}

/* PowerShell saves redirected output as UTF-16. */
static GBytes *from_utf16(GBytes *bytes, GError **error)
{
	size_t size;
	char *text = g_convert(g_bytes_get_data(bytes, NULL), (gssize)g_bytes_get_size(bytes),
			       "UTF-8", "UTF-16", NULL, &size, NULL);

	return text ? g_bytes_new_take(text, size)
		    : refuse(error, "it starts as UTF-16 text, but is not\nSave it as UTF-8.");
}

/* One pass is enough: a caller's id is below its callee's, and `inlined_in` has no cycles. */
static bool check_depth(const struct recording *recording, GError **error)
{
	g_autofree uint32_t *depths = g_new0(uint32_t, recording->stacks->len);

	for (uint32_t id = STACK_EMPTY + 1; id < recording->stacks->len; id++) {
		const struct stack *stack = recording_stack(recording, id);

		depths[id] = depths[stack->caller];
		for (uint32_t frame = stack->frame + 1; frame;
		     frame = recording_frame(recording, frame - 1)->inlined_in)
			depths[id]++;
		if (depths[id] > DEPTH_MAX_FRAMES)
			return depth_refuse(error);
	}
	return true;
}

/* Returns `recording`, which may be NULL; or frees it and fails if a stack is too deep. */
static struct recording *within_limits(struct recording *recording, GError **error)
{
	if (recording && !check_depth(recording, error))
		g_clear_pointer(&recording, recording_free);
	return recording;
}

/* Fails without setting an error for binary data that is not pprof. */
static bool read_other_tools(const void *data, size_t size, const struct import_options *options,
			     struct recording *recording, GError **error)
{
	/* A pprof file has a NUL, the length of its empty first string. Text never has one. */
	if (memchr(data, '\0', size))
		return pprof_read(data, size, options, recording, error);
	/* perf script's header patterns are loose enough to match lines of other formats. */
	if (perf_script_matches(data, size) && !foreign_refuse(data, size, NULL))
		return perf_script_read(data, size, options, recording, error);
	return folded_read(data, size, options, recording, error);
}

static struct recording *import_plain(GBytes *bytes, const struct import_options *options,
				      GError **error)
{
	g_autoptr(Recording) recording = recording_new();
	g_autoptr(GError) failure = NULL;
	size_t size;
	const void *data = g_bytes_get_data(bytes, &size);

	if (!size)
		return refuse(error, "it is empty\n" SUPPORTED_FORMATS);
	if (starts_with(bytes, STORE_MAGIC, MIN(size, sizeof(STORE_MAGIC))))
		return within_limits(store_read_bytes(data, size, error), error);
	if (!read_other_tools(data, size, options, recording, &failure)) {
		if (foreign_refuse(data, size, error))
			return NULL;
		if (!failure)
			return refuse(
				error,
				"it is not a profile, or it is truncated\n" SUPPORTED_FORMATS);
		g_propagate_error(error, g_steal_pointer(&failure));
		return NULL;
	}
	recording_seal_samples(recording);
	recording->metadata.taken = recording->reported;
	recording->metadata.complete = true;
	return within_limits(g_steal_pointer(&recording), error);
}

struct recording *import_bytes(GBytes *bytes, const struct import_options *options, GError **error)
{
	g_autoptr(GBytes) plain =
		starts_with(bytes, "\x1f\x8b", 2) ? gunzip(bytes, error) : g_bytes_ref(bytes);

	if (!plain || !(starts_with(plain, "\xff\xfe", 2) || starts_with(plain, "\xfe\xff", 2)))
		return plain ? import_plain(plain, options, error) : NULL;

	g_autoptr(GBytes) text = from_utf16(plain, error);

	return text ? import_plain(text, options, error) : NULL;
}

static void *cannot_read(GError **error)
{
	int code = errno;

	g_set_error(error, G_FILE_ERROR, g_file_error_from_errno(code), "%s\n" SUPPORTED_FORMATS,
		    g_strerror(code));
	return NULL;
}

static GBytes *read_all(int fd, GError **error)
{
	g_autoptr(GByteArray) bytes = g_byte_array_new();
	g_autofree uint8_t *chunk = g_malloc(CHUNK_BYTES);
	struct stat status;
	ssize_t size;

	if (fstat(fd, &status) == 0 && status.st_size > INPUT_MAX_BYTES)
		return refuse_size(error);
	while ((size = read(fd, chunk, CHUNK_BYTES)) != 0) {
		if (size < 0)
			return cannot_read(error);
		if (bytes->len >= INPUT_MAX_BYTES)
			return refuse_size(error);
		g_byte_array_append(bytes, chunk, size);
	}
	return g_byte_array_free_to_bytes(g_steal_pointer(&bytes));
}

/* A perf.data file can be larger than memory, so binary formats are rejected by their magic. */
static bool refuse_by_magic(int fd, GError **error)
{
	char start[START_BYTES];
	ssize_t size = pread(fd, start, sizeof(start), 0);

	return size > 0 && memchr(start, '\0', size) && foreign_refuse(start, size, error);
}

static struct recording *import_path(const char *path, const struct import_options *options,
				     GError **error)
{
	GHashTable *streams = options->batch ? options->batch->streams : NULL;
	GBytes *kept = streams ? g_hash_table_lookup(streams, path) : NULL;

	if (kept)
		return import_bytes(kept, options, error);

	bool is_stdin = g_str_equal(path, "-");
	int fd = is_stdin ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
	char magic[sizeof(STORE_MAGIC)];

	if (fd < 0)
		return cannot_read(error);

	/* SQLite must open the file itself, to use its locks and its journal. */
	bool is_database = !is_stdin && pread(fd, magic, sizeof(magic), 0) == sizeof(magic) &&
			   memcmp(magic, STORE_MAGIC, sizeof(magic)) == 0;
	g_autoptr(GBytes) bytes =
		is_database || refuse_by_magic(fd, error) ? NULL : read_all(fd, error);

	if (bytes && streams && (is_stdin || lseek(fd, 0, SEEK_CUR) < 0))
		g_hash_table_insert(streams, (char *)path, g_bytes_ref(bytes));
	close(fd);
	if (is_database)
		return within_limits(store_read_file(path, error), error);
	return bytes ? import_bytes(bytes, options, error) : NULL;
}

/* Applies --value. An interrupted capture of live blocks has heap rows, but no samples yet. */
static bool choose_measure(struct recording *recording, const char *name, GError **error)
{
	enum heap_measure measure = heap_measure_of(recording);

	if (name && !heap_measure_by_name(name, &measure))
		return refuse(
			error,
			"it has no such value\nIt has alloc_space, inuse_space and peak_space.");
	if (measure == HEAP_PEAK_BYTES && !recording->metadata.complete)
		recording_add_note(recording,
				   "What was held at the peak is worked out only as capture ends.");
	if (measure != heap_measure_of(recording) || !recording->samples->len)
		heap_select_measure(recording, measure);
	return true;
}

const char *import_name(const char *path)
{
	return g_str_equal(path, "-") ? "standard input" : path;
}

struct recording *import_file(const char *path, const struct import_options *options,
			      GError **error)
{
	struct recording *recording = import_path(path, options, error);
	const char *name = import_name(path);

	if (recording && recording_is(recording, RECORDING_ALLOC) &&
	    !choose_measure(recording, options->value, error))
		g_clear_pointer(&recording, recording_free);
	if (!recording)
		g_prefix_error(error, "%s: ", name);
	else if (!recording->metadata.target)
		recording->metadata.target = recording_string(recording, name);
	return recording;
}
