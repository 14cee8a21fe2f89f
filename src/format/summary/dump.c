/* The summary of a dump: like threads in groups, working and blocked ones first. */
#include "format/output/describe.h"
#include "format/output/dump_groups.h"
#include "format/summary/summaries.h"

#define FRAMES_MIN 3
#define FRAMES_MAX 24
#define LIBRARY_FRAMES_MAX 6 /* of a thread without own code */
#define STACKS_MIN 3 /* so many groups get their stacks, however many others there are */
#define IDLE_ROWS_KEPT 6 /* other groups cannot take their room */
#define HEADING_LINES 2
#define CLOSING_LINES 2
#define INDENT "    "
#define LOCATION_COLUMNS 40
#define NAME_COLUMNS 22

struct dump {
	const struct recording *recording;
	struct view view;
	GPtrArray *groups;
	guint active; /* how many groups are not idle; they come first */
};

static struct dump_group *group_at(const struct dump *dump, guint index)
{
	return dump->groups->pdata[index];
}

/* Counts from the innermost frame. */
static const struct frame *frame_at(const struct dump *dump, const struct dump_group *group,
				    guint depth)
{
	return recording_frame(dump->recording, g_array_index(group->frames, uint32_t,
							      group->frames->len - 1 - depth));
}

/* A group's heading already says what the marker of the GIL, or a frame of the C library, would. */
static bool repeats_heading(const struct dump *dump, const struct dump_group *group,
			    const struct frame *frame)
{
	if (frame->kind == FRAME_MARKER)
		return g_str_equal(frame->name, FRAME_NAME_GIL);
	return dump->view.frames == VIEW_OWN && frame->origin == ORIGIN_SYSTEM &&
	       group->frames->len > 1 && frame_is_script(frame_at(dump, group, 1)) &&
	       state_is_wait(group->state) && group->state != STATE_OTHER;
}

static void drop_innermost_frames(const struct dump *dump, struct dump_group *group)
{
	while (group->frames->len && repeats_heading(dump, group, frame_at(dump, group, 0)))
		g_array_set_size(group->frames, group->frames->len - 1);
}

/* "3 running, 2 waiting for a lock, 9 idle", or with all waits as one. */
static char *count_states(const struct dump *dump, bool joins_waits)
{
	g_autoptr(StateClassifier) classifier = state_classifier_new(dump->recording);
	GString *text = g_string_new(NULL);
	guint counts[STATES + 1] = { 0 };

	for (guint index = 0; index < dump->groups->len; index++) {
		const struct dump_group *group = group_at(dump, index);
		enum state state =
			joins_waits && state_is_wait(group->state) ? STATE_OTHER : group->state;

		counts[group->is_idle ? STATES : state] += group->threads->len;
	}
	for (enum state state = 0; state <= STATES; state++)
		if (counts[state])
			g_string_append_printf(text, "%s%u %s", text->len ? ", " : ": ",
					       counts[state],
					       state == STATES ? state_idle_info.phrase
							       : state_phrase(classifier, state));
	return g_string_free(text, false);
}

static guint count_threads(const struct dump *dump, guint first, guint end)
{
	guint count = 0;

	for (guint index = first; index < end; index++)
		count += group_at(dump, index)->threads->len;
	return count;
}

static const char *plural(guint count)
{
	return count == 1 ? "" : "s";
}

static void write_totals(struct screen *screen, const struct dump *dump)
{
	const struct timeline *timeline = &dump->recording->timeline;
	g_autoptr(GHashTable) pids = g_hash_table_new(NULL, NULL);
	g_autoptr(GString) text = g_string_new(NULL);
	g_autofree char *states = count_states(dump, false);
	g_autofree char *brief = count_states(dump, true);

	for (guint index = 0; index < timeline->lifetimes->len; index++)
		g_hash_table_add(pids, GINT_TO_POINTER(timeline_lifetime(timeline, index)->pid));
	g_string_printf(text, "%u thread%s", timeline->lifetimes->len,
			plural(timeline->lifetimes->len));
	if (g_hash_table_size(pids) > 1)
		g_string_append_printf(text, " in %u processes", g_hash_table_size(pids));
	screen_line(screen, "%s%s", text->str,
		    (int)text->len + screen_width(states) <= SCREEN_COLUMNS ? states : brief);
}

/* "Cart.total (shop/cart.py:41)". The name gives way last. */
static char *label_frame(const struct dump *dump, const struct dump_group *group,
			 const struct frame *frame, int width)
{
	if (dump->view.frames == VIEW_OWN && !frame->is_own &&
	    (group->has_own_code || !frame->file))
		return sections_callee(frame);

	const char *name = view_frame_name(&dump->view, frame);

	if (!frame->file)
		return g_strdup(name);

	g_autofree char *location =
		sections_location(frame_plain_file(frame), frame->line,
				  MAX(width - screen_width(name) - (int)strlen(" ()"),
				      MIN(LOCATION_COLUMNS, width) / 2));
	g_autofree char *cut =
		screen_cut_start(name, width - screen_width(location) - (int)strlen(" ()"));

	return g_strdup_printf("%s (%s)", cut, location);
}

/* The depth of the innermost own frame, or the number of frames if there is none. */
static guint find_own_frame(const struct dump *dump, const struct dump_group *group)
{
	guint depth = 0;

	while (depth < group->frames->len && !frame_at(dump, group, depth)->is_own)
		depth++;
	return depth;
}

/* The rows below a group's heading. At most `limit` of them are for frames. */
static GPtrArray *new_rows(const struct dump *dump, const struct dump_group *group, guint limit)
{
	GPtrArray *rows = g_ptr_array_new_with_free_func(g_free);
	guint most = group->has_own_code ? limit : MIN(limit, LIBRARY_FRAMES_MAX);
	guint count = group->frames->len, shown = count <= most ? count : most - 1;
	guint own = find_own_frame(dump, group);

	for (guint depth = 0; depth < shown; depth++) {
		const struct frame *frame = frame_at(dump, group, depth);
		g_autofree char *source =
			depth == own ? sections_source(dump->recording, frame->path, frame->line)
				     : NULL;

		g_ptr_array_add(rows,
				label_frame(dump, group, frame, SCREEN_COLUMNS - strlen(INDENT)));
		if (source)
			g_ptr_array_add(rows, g_strconcat(INDENT, source, NULL));
	}
	if (shown < count)
		g_ptr_array_add(rows, g_strdup_printf("... and %u callers", count - shown));
	if (!count)
		g_ptr_array_add(rows, g_strdup(dump_group_first(group)->stack == STACK_EMPTY
						       ? "(its stack could not be read)"
						       : view_no_frames.name));
	return rows;
}

/* The lines for the first `count` groups, of which those from `stacks` on get one row each. */
static int measure(const struct dump *dump, guint count, guint stacks, guint limit)
{
	int lines = stacks < count ? HEADING_LINES + (int)(count - stacks) : 0;

	for (guint index = 0; index < stacks; index++) {
		g_autoptr(GPtrArray) rows = new_rows(dump, group_at(dump, index), limit);

		lines += HEADING_LINES + (int)rows->len;
	}
	return lines;
}

static void write_group(struct screen *screen, const struct dump *dump,
			const struct dump_group *group, guint limit)
{
	g_autoptr(GPtrArray) rows = new_rows(dump, group, limit);
	g_autofree char *state =
		g_strconcat(group->is_idle ? "idle, " : "", group->phrase, ": ", NULL);
	g_autofree char *threads =
		dump_group_list_threads(group, MAX(SCREEN_COLUMNS - screen_width(state), 0));

	*state = g_ascii_toupper(*state);
	screen_heading(screen, "%s%s", state, threads);
	for (guint index = 0; index < rows->len; index++)
		screen_line(screen, INDENT "%s", (char *)rows->pdata[index]);
}

/* Its innermost own line, or else the innermost place that has a file. */
static char *describe_place(const struct dump *dump, const struct dump_group *group, int width)
{
	guint own = find_own_frame(dump, group), count = group->frames->len;

	if (own < count)
		return label_frame(dump, group, frame_at(dump, group, own), width);
	for (guint depth = 0; depth < count; depth++) {
		const struct frame *frame = frame_at(dump, group, depth);

		if (frame->file)
			return sections_location(frame_plain_file(frame), frame->line, width);
	}
	if (!count || frame_at(dump, group, count - 1)->origin == ORIGIN_SYSTEM)
		return g_strdup("");
	return label_frame(dump, group, frame_at(dump, group, count - 1), width);
}

static void write_row(struct screen *screen, const struct dump *dump,
		      const struct dump_group *group)
{
	g_autofree char *names = dump_group_list_names(group, NAME_COLUMNS);
	g_autofree char *cut = screen_cut_end(names, NAME_COLUMNS);
	g_autofree char *lead = g_strdup_printf("%5u  %s%*s  %-9s  ", group->threads->len, cut,
						NAME_COLUMNS - screen_width(cut), "",
						state_info(group->state)->name);
	g_autofree char *place = describe_place(dump, group, SCREEN_COLUMNS - screen_width(lead));

	screen_line(screen, "%s%s", lead, place);
}

/* A row for each group from `first` to before `end`, as far as there is room. */
static void write_rows(struct screen *screen, const struct dump *dump, const char *title,
		       guint first, guint end)
{
	guint count = count_threads(dump, first, end);

	if (count)
		screen_heading(screen, "%s: %u thread%s", title, count, plural(count));
	for (guint index = first; index < end; index++) {
		if (index + 1 < end && screen_room(screen) <= 1) {
			screen_line(screen, "%5u  not shown, in %u groups",
				    count_threads(dump, index, end), end - index);
			break;
		}
		write_row(screen, dump, group_at(dump, index));
	}
}

/* To fit, all stacks get shorter, and then the last groups get only a row. */
static void write_active(struct screen *screen, const struct dump *dump)
{
	guint count = dump->active, stacks = MIN(count, SCREEN_LINES), limit = FRAMES_MAX;

	while (stacks > STACKS_MIN &&
	       measure(dump, count, stacks, FRAMES_MIN) > screen_room(screen))
		stacks--;
	while (limit > FRAMES_MIN && measure(dump, count, stacks, limit) > screen_room(screen))
		limit--;
	for (guint index = 0; index < stacks; index++)
		write_group(screen, dump, group_at(dump, index), limit);
	write_rows(screen, dump, "Others", stacks, count);
}

void summary_of_dump(struct screen *screen, const struct recording *recording)
{
	const struct report_options *options = screen->options;
	struct view view = { .frames = options->frames_given ? options->view.frames : VIEW_OWN };
	g_autoptr(GPtrArray) groups = dump_groups_new(&view, recording, view.frames == VIEW_OWN);
	struct dump dump = { recording, view, groups };

	for (guint index = 0; index < groups->len; index++) {
		drop_innermost_frames(&dump, group_at(&dump, index));
		dump.active += !group_at(&dump, index)->is_idle;
	}
	screen_heading(screen, "%s", describe_title(recording));
	write_totals(screen, &dump);
	sections_alerts(screen, recording);

	/* If all are idle, then where they wait is the answer. A few get their stacks. */
	screen->reserved = CLOSING_LINES;
	if (!dump.active && groups->len <= STACKS_MIN)
		dump.active = groups->len;

	guint idle = groups->len - dump.active;

	screen->reserved += idle ? HEADING_LINES + (int)MIN(idle, IDLE_ROWS_KEPT) : 0;
	write_active(screen, &dump);
	screen->reserved = CLOSING_LINES;
	write_rows(screen, &dump, "Idle", dump.active, groups->len);
	screen->reserved = 0;
	screen_line(screen, "%s", "");
	screen_line(screen,
		    "Full stacks: --frames mixed (in groups), or --format text (thread by thread)");
}
