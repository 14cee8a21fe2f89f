/* The summary of wall or off-CPU time: what the threads were doing, and on which own lines. */
#include "format/output/describe.h"
#include "format/summary/advice.h"
#include "format/summary/entries.h"
#include "format/summary/summaries.h"
#include "recording/state/state.h"
#include "recording/transform/sums.h"

#define STATE_ROWS 7
#define ROW_PERCENT_MIN 1.0
#define ADVICE_PERCENT_MIN 15
#define IDLE_PERCENT_MIN 25 /* with this much set aside, its greatest place is named */

/* How one own line spent its `self` time. */
struct line_states {
	uint64_t counts[STATES];
	GHashTable *wakers; /* own line -> count; may be NULL */
};

struct wall {
	struct state_classifier *classifier;
	struct weighted_stacks stacks; /* all that is not set aside */
	GArray *running; /* the sums of that in STATE_RUNNING */
	GArray *idle; /* the sums that are set aside */
	struct own_lines *lines;
	GHashTable *states; /* struct own_line -> struct line_states */
	struct own_lines *waker_lines; /* only names the lines of wakers */
};

static void free_line_states(void *pointer)
{
	struct line_states *states = pointer;

	g_clear_pointer(&states->wakers, g_hash_table_unref);
	g_free(states);
}

static void count_waker(struct wall *wall, struct line_states *states, const struct sample *sum)
{
	const struct own_line *waker = own_lines_of_waker(wall->waker_lines, sum->stack);

	if (!waker)
		return;
	states->wakers = states->wakers ?: g_hash_table_new(NULL, NULL);
	g_hash_table_insert(states->wakers, (void *)waker,
			    GSIZE_TO_POINTER(sum->count + GPOINTER_TO_SIZE(g_hash_table_lookup(
								  states->wakers, waker))));
}

/* Moves the sums that are set aside to `idle`, and counts the others. */
static void count_sums(struct wall *wall, GArray *sums)
{
	guint kept = 0;

	for (guint index = 0; index < sums->len; index++) {
		struct sample sum = g_array_index(sums, struct sample, index);
		struct classified classified = state_of(wall->classifier, &sum);

		if (classified.is_set_aside) {
			g_array_append_val(wall->idle, sum);
			continue;
		}
		g_array_index(sums, struct sample, kept++) = sum;
		if (classified.state == STATE_RUNNING)
			g_array_append_val(wall->running, sum);

		struct own_line *line = own_lines_add(wall->lines, sum.stack, sum.count);

		if (!line)
			continue;
		if (!g_hash_table_contains(wall->states, line))
			g_hash_table_insert(wall->states, line, g_new0(struct line_states, 1));

		struct line_states *states = g_hash_table_lookup(wall->states, line);

		states->counts[classified.state] += sum.count;
		if (state_is_wait(classified.state) && classified.state != STATE_INTERPRETER_LOCK)
			count_waker(wall, states, &sum);
	}
	g_array_set_size(sums, kept);
}

static enum state greatest(const uint64_t counts[STATES])
{
	enum state most = 0;

	for (enum state state = 0; state < STATES; state++)
		most = counts[state] > counts[most] ? state : most;
	return most;
}

/* Names where most of the idle time went, since that may be the answer after all. */
static void write_idle_place(struct screen *screen, const struct wall *wall)
{
	const struct recording *recording = wall->stacks.recording;
	const struct sample *sums = (const void *)wall->idle->data;
	g_autofree struct place *places = g_new(struct place, wall->idle->len);
	g_autoptr(PlaceSums) by_place = place_sums_new();
	uint64_t counts[STATES] = { 0 };
	double most;

	for (guint index = 0; index < wall->idle->len; index++) {
		places[index] = place_of_stack(recording, sums[index].stack);
		place_sums_add(by_place, places[index], (double)sums[index].count);
	}

	const struct frame *frame = place_sums_greatest(by_place, 1, &most).frame;

	if (!frame)
		return;
	for (guint index = 0; index < wall->idle->len; index++)
		if (places[index].frame == frame)
			counts[state_of(wall->classifier, &sums[index]).state] += sums[index].count;

	enum state state = greatest(counts);
	g_autofree char *time = sections_amount(recording, counts[state]);
	g_autofree char *lead = g_strdup_printf("  Most idle: %s %s, %s ", time,
						state_phrase(wall->classifier, state),
						frame->is_own && frame->line ? "at" : "in");
	int width = SCREEN_COLUMNS - screen_width(lead);
	g_autofree char *name = frame->is_own ? entries_line(frame, frame->line, width)
					      : entries_outside((struct place){ frame }, width);

	screen_line(screen, "%s%s", lead, name);
	if (state == STATE_POLL)
		screen_line(screen, "  If that is an event loop, its waits for replies are among "
				    "the idle time.");
}

static void write_states(struct screen *screen, const struct wall *wall, struct state_totals totals)
{
	const struct recording *recording = wall->stacks.recording;
	g_autofree char *idle = sections_amount(recording, totals.all_set_aside);
	g_autofree char *share = amount_share(totals.all_set_aside, recording->reported);

	screen_heading(screen, "Where the time went");
	for (int row = 0; row < STATE_ROWS; row++) {
		enum state state = greatest(totals.shown);
		g_autofree char *figures = sections_figures(&wall->stacks, totals.shown[state]);

		if (describe_percent(totals.shown[state], totals.all_shown) < ROW_PERCENT_MIN)
			break;

		g_autoptr(GString) line = g_string_append(g_string_new(figures),
							  state_phrase(wall->classifier, state));

		if (state == STATE_RUNNING)
			sections_append_kinds(line,
					      &(struct weighted_stacks){ recording, wall->running,
									 totals.all_shown });
		screen_line(screen, "%s", line->str);
		totals.shown[state] = 0;
	}
	if (totals.all_set_aside)
		screen_line(screen, "  Not counted here: %s of idle threads, which is %s of all.",
			    idle, share);
	if (describe_percent(totals.all_set_aside, recording->reported) >= IDLE_PERCENT_MIN)
		write_idle_place(screen, wall);
}

/* "waiting for a lock", or "60% computing, 30% preempted". */
static char *describe_states(const struct wall *wall, const struct own_line *line)
{
	struct line_states states = *(struct line_states *)g_hash_table_lookup(wall->states, line);
	GString *text = g_string_new(NULL);

	for (int shown = 0; shown < 2; shown++) {
		enum state state = greatest(states.counts);
		double percent = describe_percent(states.counts[state], line->self);

		if (percent >= 90)
			g_string_append(text, state_phrase(wall->classifier, state));
		else if (!shown || percent >= 10)
			g_string_append_printf(text, "%s%.0f%% %s", shown ? ", " : "", percent,
					       state_phrase(wall->classifier, state));
		if (percent >= 90)
			break;
		states.counts[state] = 0;
	}
	return g_string_free(text, false);
}

static void write_waker(struct screen *screen, const struct wall *wall, const struct own_line *line)
{
	const struct line_states *states = g_hash_table_lookup(wall->states, line);
	const struct own_line *dearest = NULL;
	uint64_t most = line->self / 4;
	GHashTableIter iterator;
	void *waker, *count;

	if (!states->wakers)
		return;
	g_hash_table_iter_init(&iterator, states->wakers);
	while (g_hash_table_iter_next(&iterator, &waker, &count)) {
		if (GPOINTER_TO_SIZE(count) > most) {
			most = GPOINTER_TO_SIZE(count);
			dearest = waker;
		}
	}

	g_autofree char *title = dearest ? sections_line_title(dearest, SCREEN_COLUMNS / 2) : NULL;

	if (title && screen_room(screen))
		screen_line(screen, "%*swoken by %s", SECTIONS_DETAIL_INDENT, "", title);
}

static void write_lines(struct screen *screen, const struct wall *wall)
{
	g_autoptr(GPtrArray) hottest = own_lines_hottest(wall->lines);
	guint count = MIN(hottest->len, sections_row_limit(screen));

	if (count)
		screen_heading(screen, "Own lines that take the longest, and why");
	for (guint index = 0; index < count && screen_room(screen) >= SECTIONS_ENTRY_LINES;
	     index++) {
		const struct own_line *line = hottest->pdata[index];
		g_autofree char *figures = sections_figures(&wall->stacks, line->self);
		g_autofree char *states = describe_states(wall, line);

		if (index && describe_percent(line->self, wall->stacks.whole) < ROW_PERCENT_MIN)
			break;
		sections_own_line(screen, wall->stacks.recording, figures, line, states);
		write_waker(screen, wall, line);
	}
}

static void advise(struct advice *advice, const struct wall *wall,
		   const struct state_totals *totals)
{
	double locks = describe_percent(totals->shown[STATE_LOCK] + totals->shown[STATE_CONDITION],
					totals->all_shown);
	double interpreter =
		describe_percent(totals->shown[STATE_INTERPRETER_LOCK], totals->all_shown);

	if (locks >= ADVICE_PERCENT_MIN && !view_has_wakers(advice->recording))
		advice_add(advice, "profile --wall --wakers",
			   "To see which line ends each wait, such as a lock's holder:");
	if (interpreter >= ADVICE_PERCENT_MIN)
		advice_add(advice, "profile",
			   "%.0f%% is %s. To see what computes meanwhile:", interpreter,
			   state_phrase(wall->classifier, STATE_INTERPRETER_LOCK));
}

void summary_of_wall(struct screen *screen, const struct recording *recording)
{
	g_autoptr(GArray) sums =
		sums_new(recording, (struct sums_grouping){ SUMS_BY_THREAD, .by_state = true });
	g_autoptr(StateClassifier) classifier = state_classifier_new(recording);
	g_autoptr(OwnLines) lines = own_lines_new(recording),
			    waker_lines = own_lines_new(recording);
	g_autoptr(GHashTable) states = g_hash_table_new_full(NULL, NULL, NULL, free_line_states);
	g_autoptr(GArray) running = g_array_new(false, false, sizeof(struct sample));
	g_autoptr(GArray) idle = g_array_new(false, false, sizeof(struct sample));
	g_autofree char *title = describe_totals(recording);
	struct state_totals totals = state_totals(classifier);
	struct wall wall = { classifier, { recording, sums, totals.all_shown },
			     running,	 idle,
			     lines,	 states,
			     waker_lines };
	struct advice advice = { recording };

	sections_title(screen, recording, title);
	if (!totals.all_shown)
		return;
	lines->merges_functions = true;
	count_sums(&wall, sums);
	advice_on_own_code(&advice, &wall.stacks, lines, "profile --wall");
	advise(&advice, &wall, &totals);
	screen->reserved = advice_lines(&advice);
	write_states(screen, &wall, totals);
	if (screen->options->view.frames == VIEW_MIXED || screen->options->view.frames == VIEW_OWN)
		write_lines(screen, &wall);
	sections_calls(screen, &wall.stacks, lines);
	advice_finish(&advice, screen);
}
