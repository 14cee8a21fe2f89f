#include "format/text/timeline.h"

#include "format/output/describe.h"
#include "runtime/languages.h"

#define ENTRIES_SHOWN 6

/* Compares indexes of thread lifetimes: by pid, then start time, then tid. */
static int by_process_and_age(const void *left, const void *right, void *timeline)
{
	const struct thread_lifetime *one = timeline_lifetime(timeline, *(const guint *)left);
	const struct thread_lifetime *other = timeline_lifetime(timeline, *(const guint *)right);

	if (one->pid != other->pid)
		return one->pid - other->pid;
	if (one->start_ns != other->start_ns)
		return one->start_ns < other->start_ns ? -1 : 1;
	return one->tid - other->tid;
}

/* Updates the lifetimes that may overlap an interval. They are stored in first-seen order. */
static void update_alive(struct timeline_rows *rows, const struct timeline *timeline,
			 const struct interval *row)
{
	guint kept = 0;

	for (; rows->lifetimes < timeline->lifetimes->len &&
	       timeline_lifetime(timeline, rows->lifetimes)->start_ns <=
		       row->time_ns + 2 * row->length_ns;
	     rows->lifetimes++)
		g_array_append_val(rows->alive, rows->lifetimes);
	for (guint index = 0; index < rows->alive->len; index++) {
		guint lifetime = g_array_index(rows->alive, guint, index);

		if (timeline_lifetime(timeline, lifetime)->end_ns + 2 * row->length_ns >=
		    row->time_ns)
			g_array_index(rows->alive, guint, kept++) = lifetime;
	}
	g_array_set_size(rows->alive, kept);
	g_array_sort_with_data(rows->alive, by_process_and_age, (void *)timeline);
	rows->next_alive = 0;
}

/* Writes entry functions: "main, 4 x worker". Rows, like `alive`, come in pid order. */
static void write_entries(struct timeline_rows *rows, const struct timeline *timeline,
			  const struct interval *row, FILE *file)
{
	const char *names[ENTRIES_SHOWN];
	guint counts[ENTRIES_SHOWN + 1] = { 0 }, distinct = 0;

	for (; rows->next_alive < rows->alive->len; rows->next_alive++) {
		const struct thread_lifetime *lifetime = timeline_lifetime(
			timeline, g_array_index(rows->alive, guint, rows->next_alive));
		guint at = 0;

		if (lifetime->pid > row->pid)
			break;
		if (lifetime->pid != row->pid || lifetime->end_ns <= row->time_ns ||
		    lifetime->start_ns >= row->time_ns + row->length_ns)
			continue;
		while (at < distinct && !g_str_equal(names[at], lifetime->entry ?: "?"))
			at++;
		if (at == distinct && distinct < ENTRIES_SHOWN)
			names[distinct++] = lifetime->entry ?: "?";
		counts[at]++;
	}
	for (guint at = 0; at < distinct; at++) {
		fputs(at ? ", " : "  ", file);
		if (counts[at] > 1)
			fprintf(file, "%u x ", counts[at]);
		fputs(names[at], file);
	}
	if (counts[ENTRIES_SHOWN])
		fprintf(file, ", and %u more", counts[ENTRIES_SHOWN]);
}

static void write_bytes(uint64_t bytes, FILE *file)
{
	double amount = (double)bytes;
	const char *prefix = " KMGTP";

	for (; amount >= 1000 && prefix[1]; prefix++)
		amount /= 1024;
	if (*prefix == ' ')
		fprintf(file, " %7.0f", amount);
	else
		fprintf(file, " %6.1f%c", amount, *prefix);
}

void timeline_text_write_rows(struct timeline_rows *rows, const struct recording *recording,
			      FILE *file)
{
	const struct timeline *timeline = &recording->timeline;

	if (!rows->alive) {
		rows->alive = g_array_new(false, false, sizeof(guint));
		fputs("\n    TIME     PID   CPU%    IO% VIRTUAL    DATA     RSS    READ   WRITE "
		      "THREADS\n",
		      file);
	}
	for (; rows->intervals < timeline->intervals->len; rows->intervals++) {
		const struct interval *row = timeline_interval(timeline, rows->intervals);
		const uint64_t sizes[] = { row->virtual_bytes, row->data_bytes, row->rss_bytes,
					   row->read_bytes, row->write_bytes };

		if (!rows->intervals || row[-1].time_ns != row->time_ns)
			update_alive(rows, timeline, row);
		fprintf(file, "%8.3f %7d %6.1f %6.1f", (double)row->time_ns / 1e9, row->pid,
			describe_percent(row->running_ns, row->length_ns),
			describe_percent(row->io_ns, row->length_ns));
		for (size_t index = 0; index < G_N_ELEMENTS(sizes); index++)
			write_bytes(sizes[index], file);
		fprintf(file, " %7u", row->threads);
		write_entries(rows, timeline, row, file);
		fputc('\n', file);
	}
}

void timeline_rows_clear(struct timeline_rows *rows)
{
	g_clear_pointer(&rows->alive, g_array_unref);
}

void timeline_text_write_threads(const struct recording *recording, FILE *file)
{
	g_autoptr(GArray) order = g_array_new(false, false, sizeof(guint));

	for (guint index = 0; index < recording->timeline.lifetimes->len; index++)
		g_array_append_val(order, index);
	g_array_sort_with_data(order, by_process_and_age, (void *)&recording->timeline);
	fprintf(file,
		"\n     PID     TID    START      END  RUNNING RUNNABLE     DISK %8s   ASLEEP  "
		"THREAD\n",
		languages_default_lock_name());
	for (guint index = 0; index < order->len; index++) {
		const struct thread_lifetime *lifetime =
			timeline_lifetime(&recording->timeline, g_array_index(order, guint, index));

		fprintf(file, "%8d %7d %8.3f %8.3f", lifetime->pid, lifetime->tid,
			(double)lifetime->start_ns / 1e9, (double)lifetime->end_ns / 1e9);
		for (enum activity activity = 0; activity < ACTIVITIES; activity++)
			fprintf(file, " %8.3f", (double)lifetime->ns[activity] / 1e9);
		fprintf(file, "  %s: %s\n", lifetime->name, lifetime->entry ?: "?");
	}
}
