#include "format/text/timeline.h"

#include "format/output/describe.h"
#include "format/summary/screen.h"
#include "recording/text/label.h"
#include "runtime/languages.h"

#define ENTRIES_SHOWN 6
/* A whole machine has no end of new processes. */
#define ENTRIES_KEPT_MAX 65536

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

/* Entry functions: "  main, 4 x worker". Rows, like `alive`, come in pid order. */
static char *list_entries(struct timeline_rows *rows, const struct timeline *timeline,
			  const struct interval *row)
{
	GString *text = g_string_new(NULL);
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
		g_autofree char *plain = rows->for_people ? label_without_address(names[at]) : NULL;

		g_string_append(text, at ? ", " : "  ");
		if (counts[at] > 1)
			g_string_append_printf(text, "%u x ", counts[at]);
		g_string_append(text, plain ?: names[at]);
	}
	if (counts[ENTRIES_SHOWN])
		g_string_append_printf(text, ", and %u more", counts[ENTRIES_SHOWN]);
	return g_string_free(text, false);
}

static void write_entries(struct timeline_rows *rows, const struct timeline *timeline,
			  const struct interval *row, FILE *file)
{
	g_autofree char *entries = list_entries(rows, timeline, row);
	void *pid = GINT_TO_POINTER(row->pid);

	if (!rows->for_people) {
		fputs(entries, file);
		return;
	}
	if (!*entries || !g_strcmp0(entries, g_hash_table_lookup(rows->entries, pid)))
		return;

	g_autofree char *line = g_strdup_printf("%16s:%s", "threads", entries),
			*cut = screen_cut_end(line, SCREEN_COLUMNS);

	fprintf(file, "\n%s", cut);
	if (g_hash_table_size(rows->entries) == ENTRIES_KEPT_MAX)
		g_hash_table_remove_all(rows->entries);
	g_hash_table_insert(rows->entries, pid, g_steal_pointer(&entries));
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
		rows->entries = g_hash_table_new_full(NULL, NULL, NULL, g_free);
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
	g_clear_pointer(&rows->entries, g_hash_table_unref);
}

static GArray *order_lifetimes(const struct recording *recording)
{
	GArray *order = g_array_new(false, false, sizeof(guint));

	for (guint index = 0; index < recording->timeline.lifetimes->len; index++)
		g_array_append_val(order, index);
	g_array_sort_with_data(order, by_process_and_age, (void *)&recording->timeline);
	return order;
}

void timeline_text_write_threads(const struct recording *recording, FILE *file)
{
	g_autoptr(GArray) order = order_lifetimes(recording);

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

static const char *lock_name_of(const struct recording *recording)
{
	const struct language *only =
		recording->languages->len == 1 ? recording->languages->pdata[0] : NULL;

	return only && only->lock_name ? only->lock_name : languages_default_lock_name();
}

struct table *timeline_text_thread_table(const struct recording *recording, uint32_t limit)
{
	g_autoptr(GArray) order = order_lifetimes(recording);
	g_autofree char *lock = g_strconcat(lock_name_of(recording), "_ns", NULL);
	/* What matters least comes last, since that is left out where there is no room. */
	struct table *table = table_new(
		(const char *const[]){ "pid", "tid", "thread", "running_ns", "runnable_ns",
				       "disk_ns", lock, "asleep_ns", "entry", "start_ns", NULL });
	guint shown = MIN(order->len, limit ?: G_MAXUINT);

	for (guint index = 0; index < shown; index++) {
		const struct thread_lifetime *lifetime =
			timeline_lifetime(&recording->timeline, g_array_index(order, guint, index));

		table_add_integer(table, lifetime->pid);
		table_add_integer(table, lifetime->tid);
		table_add_text(table, thread_lifetime_shown_name(lifetime));
		for (enum activity activity = 0; activity < ACTIVITIES; activity++)
			table_add_integer(table, (int64_t)lifetime->ns[activity]);
		table_add_text(table, lifetime->entry);
		table_add_integer(table, (int64_t)lifetime->start_ns);
	}
	table->rows_left_out = order->len - shown;
	return table;
}
