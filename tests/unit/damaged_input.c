/* Damaged profiles are refused or read, and whatever is read can be written in every format. */
#include "unit.h"

#include <stdlib.h>

#include "format/formats.h"
#include "format/import.h"
#include "recording/transform/filter.h"

#define ZLIB_CONST
#include <zlib.h>

#define ROUNDS 300
#define PLAIN_MAX_BYTES 65536

static const char folded[] = "app;main (a.py:1);[gc];sweep;-;fault_[k] 3\r\n"
			     "app;<main> - b.rb:2;Array#each;[libz.so.1+0x10] 2\nother 1";
static const struct import_options no_options;

static GBytes *written(const struct format *format, const struct recording *recording)
{
	char *text;
	size_t size;
	FILE *file = open_memstream(&text, &size);

	format->write(&(struct report_options){ 0 }, recording, file);
	fclose(file);
	return g_bytes_new_with_free_func(text, size, free, text);
}

/* What folded stacks cannot say. */
static void add_details(struct recording *recording)
{
	const struct frame frames[] = {
		{ "handle", .language = &(struct language){ "lua", "Lua", "#123456", "Lock" },
		  .kind = FRAME_SCRIPT },
		{ "inflate",
		  .mapping = &(struct file_mapping){ "/libz.so", "ab12", 0x1000, 0x2000, 0x400 } },
	};
	struct thread thread = { "app", 5, 6,
				 &(struct process_info){ 5, 7, "app", "c0ffee", "shop" },
				 "worker" };
	struct sample sample = {
		.thread = recording_add_thread(recording, &thread),
		.count = 1,
		.tags = recording_add_tags(recording, &(struct tag){ "route", "/cart" }, 1),
		.task = recording_add_task(recording,
					   &(struct task_info){ "main", "coroutine", 1 }),
	};

	for (size_t index = 0; index < G_N_ELEMENTS(frames); index++)
		sample.stack = recording_add_stack(recording, sample.stack,
						   recording_add_frame(recording, &frames[index]));
	recording_add_sample(recording, &sample);
}

static GBytes *intact(const char *format_name)
{
	g_autoptr(GBytes) text = g_bytes_new_static(folded, sizeof(folded) - 1);
	g_autoptr(Recording) recording = import_bytes(text, &no_options, NULL);

	recording->metadata.slice_ns = recording->metadata.period_ns = 1000;
	add_details(recording);
	if (!g_str_equal(format_name, "pprof"))
		return written(format_by_name(format_name), recording);

	/* Damage to the compressed form would seldom get past its checksum. */
	g_autoptr(GBytes) packed = written(&pprof_format, recording);
	uint8_t *plain = g_malloc(PLAIN_MAX_BYTES);
	z_stream stream = { g_bytes_get_data(packed, NULL), g_bytes_get_size(packed),
			    .next_out = plain, .avail_out = PLAIN_MAX_BYTES };

	inflateInit2(&stream, MAX_WBITS + 16);
	assert_int_equal(inflate(&stream, Z_FINISH), Z_STREAM_END);
	inflateEnd(&stream);
	return g_bytes_new_take(plain, stream.total_out);
}

static void write_everything(struct recording *recording)
{
	g_autofree char *list = format_list(false, false);
	g_auto(GStrv) names = g_strsplit(list, ", ", -1);
	g_autoptr(Recording) copy = filter_apply(&(struct filter){ 0 }, recording);
	struct comparison comparison = { { recording, copy }, { "one", "other" } };
	FILE *nowhere = fopen("/dev/null", "w");

	assert_int_equal(copy->reported, recording->reported);
	for (char **name = names; *name; name++)
		format_by_name(*name)->write(&(struct report_options){ 0 }, recording, nowhere);
	for (char **name = comparison_prepare(&comparison, NULL) ? names : NULL; name && *name;
	     name++)
		if (format_by_name(*name)->write_comparison)
			format_by_name(*name)->write_comparison(&(struct report_options){ 0 },
								&comparison, nowhere);
	comparison_clear(&comparison);
	fclose(nowhere);
}

static void survives_damage(void **state)
{
	g_autoptr(GBytes) whole = intact(*state);
	g_autoptr(GRand) dice = g_rand_new_with_seed(1);
	int32_t size = (int32_t)g_bytes_get_size(whole);
	int read = 0;

	for (int round = 0; round < ROUNDS; round++) {
		uint8_t *bytes = g_memdup2(g_bytes_get_data(whole, NULL), size);
		g_autoptr(GBytes) damaged =
			g_bytes_new_take(bytes, round % 10 == 9 ? round % size : size);
		g_autoptr(GError) error = NULL;

		/* Most of a small database is zeros that nothing reads. */
		for (int changes = round % 4; changes;) {
			uint8_t *byte = &bytes[g_rand_int_range(dice, 0, size)];

			if (*byte) {
				*byte = g_rand_boolean(dice) ? *byte + 1U : g_rand_int(dice);
				changes--;
			}
		}

		g_autoptr(Recording) recording = import_bytes(damaged, &no_options, &error);

		assert_true(!recording != !error);
		if (recording && round % 4) {
			write_everything(recording);
			read++;
		}
	}
	assert_in_range(read, 1, ROUNDS / 4 * 3 - 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_prestate(survives_damage, "folded"),
		cmocka_unit_test_prestate(survives_damage, "pprof"),
		cmocka_unit_test_prestate(survives_damage, "transect"),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
