/*
 * Our own perf map. An input is its text, which a form feed divides into what is written at once.
 */
#include "fuzz.h"

#include <fcntl.h>
#include <unistd.h>

#include "symbolize/perf_map.h"

#define UPDATES_MAX 4

void fuzz_perf_map(struct input *input)
{
	g_autofree char *path = g_strdup_printf("/tmp/perf-%d.map", getpid());
	struct perf_map *map = perf_map_new(getpid());
	u8 rewrites = input_byte(input);

	unlink(path);

	int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC, 0600);

	g_assert_true(map && fd >= 0);
	for (int update = 0; update < UPDATES_MAX && input->size; update++) {
		const u8 *end = memchr(input->bytes, '\f', input->size);
		size_t size = end ? (size_t)(end + 1 - input->bytes) : input->size;

		g_assert_true(!(rewrites >> update & 1) || ftruncate(fd, 0) == 0);
		g_assert_true(write(fd, input->bytes, size - !!end) >= 0);
		*input = (struct input){ input->bytes + size, input->size - size };
		perf_map_update(map);
		for (u64 address = 1; address; address <<= 1) {
			uint64_t start = 0;

			fuzz_touch(perf_map_find(map, address, &start));
			g_assert_true(start <= address);
		}
	}
	unlink(path);
	close(fd);
	perf_map_free(map);
}
