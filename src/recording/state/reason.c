#include "recording/state/reason.h"

#include "recording/state/rules.h"
#include "recording/view.h"

/* How many frames may lie between a thread's start and a wait, for that to be its main loop. */
#define OWN_LOOP_DEPTH 2
#define OWN_CONDITION_DEPTH 1 /* a helper that waits on a condition may well be a lock */
#define SCRIPT_LOOP_DEPTH 5
#define NATIVE_LOOP_DEPTH 12
/* Script frames further out are not read: they cannot be a main loop, and no rule reaches so far.
 */
#define SCRIPTS_MAX 24

#define SWITCHES "__schedule|schedule|schedule_\\w+|io_schedule\\w*"
/* Callers of the scheduler that have no rule. */
#define BLOCKERS                                                                                   \
	"_*futex_(do_)?wait(_queue)?|wait_woken|poll_schedule_timeout|__skb_wait_for_more_"        \
	"packets|sock_alloc_send_pskb"
#define PREEMPTIONS                                                                                \
	"preempt_schedule\\w*|_*cond_resched\\w*|\\w*irqentry_exit\\w*|\\w*exit_to_user_mode\\w*|" \
	"do_sched_yield"

struct compiled_rule {
	const struct wait_rule *rule;
	GRegex *function, *file;
	const struct language *language; /* of a rule for script frames */
};

struct frame_rules {
	bool is_known;
	GSList *rules; /* of struct wait_rule */
};

struct reason_finder {
	const struct recording *recording;
	GArray *kernel, *native, *script; /* of struct compiled_rule */
	GRegex *switches, *blockers, *preemptions;
	struct frame_rules *frames;
	guint frame_count;
};

/* The state of reading one stack. */
struct scan {
	enum state state;
	unsigned int flags; /* of the last rule that gave a state, and of those after it */
	bool has_kernel_rule, has_script, has_own, has_own_script, is_cut, runs_work;
	bool has_counted_last; /* the last script frame is among `scripts` */
	bool is_broken; /* a frame without a rule has come between */
	bool has_started; /* the rest of the stack only started the thread */
	guint scripts, natives, own_natives; /* how many frames without a rule */
};

static GRegex *compile(const char *before, const char *pattern, const char *after)
{
	g_autofree char *whole =
		pattern ? g_strconcat(before, "(?:", pattern, ")", after, NULL) : NULL;
	g_autoptr(GError) error = NULL;
	GRegex *regex =
		whole ? g_regex_new(whole, G_REGEX_RAW | G_REGEX_NO_AUTO_CAPTURE, 0, &error) : NULL;

	g_assert_no_error(error);
	return regex;
}

/* A symbol may end in a compiler's suffix, such as ".isra.0". */
static GRegex *compile_symbol(const char *pattern)
{
	return compile("^", pattern, "(?:\\.[a-z]|$)");
}

static void add_rules(GArray *compiled, const struct wait_rule *rule,
		      const struct language *language)
{
	for (; rule && rule->over; rule++) {
		struct compiled_rule one = {
			.rule = rule,
			.function = language ? compile("(?:^|[.#])", rule->function, "$")
					     : compile_symbol(rule->function),
			.file = compile("(?:^|/)", rule->file, "$"),
			.language = language,
		};

		g_array_append_val(compiled, one);
	}
}

static void clear_rule(void *pointer)
{
	struct compiled_rule *compiled = pointer;

	g_clear_pointer(&compiled->function, g_regex_unref);
	g_clear_pointer(&compiled->file, g_regex_unref);
}

static GArray *new_rules(const struct wait_rule *rules)
{
	GArray *compiled = g_array_new(false, false, sizeof(struct compiled_rule));

	g_array_set_clear_func(compiled, clear_rule);
	add_rules(compiled, rules, NULL);
	return compiled;
}

struct reason_finder *reason_finder_new(const struct recording *recording)
{
	struct reason_finder finder = {
		.recording = recording,
		.kernel = new_rules(kernel_wait_rules),
		.native = new_rules(native_wait_rules),
		.script = new_rules(NULL),
		.switches = compile_symbol(SWITCHES),
		.blockers = compile_symbol(BLOCKERS),
		.preemptions = compile_symbol(PREEMPTIONS),
		.frames = g_new0(struct frame_rules, recording->frames->len),
		.frame_count = recording->frames->len,
	};

	for (const struct language *const *language = languages; *language; language++) {
		if (!(*language)->wait_rules)
			continue;
		add_rules(finder.native, (*language)->wait_rules->native, NULL);
		add_rules(finder.script, (*language)->wait_rules->script, *language);
	}
	return g_memdup2(&finder, sizeof(finder));
}

void reason_finder_free(struct reason_finder *finder)
{
	if (!finder)
		return;
	for (guint id = 0; id < finder->frame_count; id++)
		g_slist_free(finder->frames[id].rules);
	g_free(finder->frames);
	g_array_unref(finder->kernel);
	g_array_unref(finder->native);
	g_array_unref(finder->script);
	g_regex_unref(finder->switches);
	g_regex_unref(finder->blockers);
	g_regex_unref(finder->preemptions);
	g_free(finder);
}

static bool matches(const GRegex *regex, const char *text)
{
	return !regex || (text && g_regex_match(regex, text, 0, NULL));
}

static GSList *append_matching(GSList *found, const GArray *rules, const struct frame *frame,
			       const char *name, const char *file)
{
	for (guint index = 0; index < rules->len; index++) {
		const struct compiled_rule *one =
			&g_array_index(rules, struct compiled_rule, index);

		if ((!frame->language || language_equal(one->language, frame->language)) &&
		    matches(one->file, file) && matches(one->function, name))
			found = g_slist_append(found, (void *)one->rule);
	}
	return found;
}

static GSList *find_rules(const struct reason_finder *finder, const struct frame *frame)
{
	if (frame->kind == FRAME_KERNEL)
		return append_matching(NULL, finder->kernel, frame, frame->name, NULL);
	if (frame_is_script(frame) && frame->origin != ORIGIN_USER)
		return append_matching(NULL, finder->script, frame, frame->name, frame->file);
	if (frame->kind != FRAME_NATIVE)
		return NULL;

	GSList *found = frame->builtin_name ? append_matching(NULL, finder->script, frame,
							      frame->builtin_name, NULL)
					    : NULL;

	return append_matching(found, finder->native, frame, frame->name, frame->module);
}

static const GSList *rules_of(struct reason_finder *finder, uint32_t id)
{
	struct frame_rules *known = &finder->frames[id];

	if (!known->is_known)
		*known = (struct frame_rules){
			true, find_rules(finder, recording_frame(finder->recording, id))
		};
	return known->rules;
}

static bool applies(const struct scan *scan, const struct wait_rule *rule)
{
	if (rule->flags & RULE_INNERMOST && scan->has_script)
		return false;
	if (scan->is_broken && !(rule->flags & RULE_ANY_DEPTH))
		return false;
	return rule->over & 1U << scan->state;
}

/* Returns whether a rule has accounted for the frame. */
static bool apply_rules(struct scan *scan, const GSList *rules, bool may_refine)
{
	for (; rules; rules = rules->next) {
		const struct wait_rule *rule = rules->data;

		scan->runs_work |= rule->flags & RULE_RUNS_WORK && !scan->has_started;
		if (rule->flags & RULE_STARTS_THREAD) {
			scan->has_started = true;
			return true;
		}
		if (!may_refine || !applies(scan, rule))
			continue;
		if (rule->state != STATE_UNCHANGED) {
			scan->state = rule->state;
			scan->flags = 0;
		}
		scan->flags |= rule->flags;
		return true;
	}
	return false;
}

/* --own adds to the user's code here, and takes nothing away. */
static bool is_own(const struct frame *frame)
{
	return frame->origin == ORIGIN_USER || frame->is_own;
}

static void read_script_frame(struct scan *scan, const struct frame *frame, const GSList *rules)
{
	bool is_builtin = frame->origin == ORIGIN_BUILTIN && !frame_is_nameless_script(frame);

	/* An interpreter's threads may sleep on a condition variable, whatever they wait for. */
	if (!scan->has_script && scan->state == STATE_CONDITION)
		scan->flags = 0;

	bool has_rule = apply_rules(scan, rules, !scan->has_own_script);

	/* What a built-in calls is a block of its caller's, such as a loop's body. */
	scan->scripts -= is_builtin && scan->has_counted_last;
	scan->has_counted_last = !is_builtin && !has_rule;
	scan->scripts += scan->has_counted_last;
	scan->is_broken |= scan->has_counted_last;
	scan->has_script = true;
	scan->has_own_script |= frame->origin == ORIGIN_USER;
	scan->has_own |= is_own(frame);
}

static void read_native_frame(struct scan *scan, const struct frame *frame, const GSList *rules)
{
	if (apply_rules(scan, rules, true))
		return;
	scan->natives++;
	/* Own code may be inlined in a template of the standard library. */
	scan->has_own |= is_own(frame) || frame->flags & FRAME_PROGRAM;
	/* The C library of a static program passes for own code, until the wait has been found. */
	if (is_own(frame) && !rules && scan->state != STATE_OTHER) {
		scan->is_broken = true;
		scan->own_natives++;
	}
}

/* The function that holds the frame's code. Only it is read, so that --inline changes no state. */
static uint32_t function_at(const struct recording *recording, uint32_t stack)
{
	uint32_t id = recording_stack(recording, stack)->frame;

	while (recording_frame(recording, id)->inlined_in)
		id = recording_frame(recording, id)->inlined_in - 1;
	return id;
}

static void read_frame(struct reason_finder *finder, struct scan *scan, uint32_t id)
{
	const struct frame *frame = recording_frame(finder->recording, id);

	if (frame->kind == FRAME_MARKER && g_str_equal(frame->name, FRAME_NAME_GIL))
		scan->state = STATE_INTERPRETER_LOCK;
	else if (frame->kind == FRAME_MARKER)
		scan->is_cut |= !(frame->flags & FRAME_CUTS_NATIVE) || !scan->has_script;
	else if (frame->kind == FRAME_KERNEL && !scan->has_kernel_rule)
		scan->has_kernel_rule = apply_rules(scan, rules_of(finder, id), true);
	/* Further out than a script frame, native code is only how the script was called. */
	else if (frame->kind == FRAME_NATIVE && !scan->has_script)
		read_native_frame(scan, frame, rules_of(finder, id));
	else if (frame_is_script(frame))
		read_script_frame(scan, frame, rules_of(finder, id));
}

static bool is_finished(const struct scan *scan)
{
	return scan->has_started || scan->state == STATE_INTERPRETER_LOCK ||
	       scan->scripts > SCRIPTS_MAX;
}

static bool is_main_loop(const struct scan *scan)
{
	if (scan->is_cut || scan->runs_work)
		return false;
	if (scan->has_script)
		return scan->scripts <= (scan->has_own ? OWN_LOOP_DEPTH : SCRIPT_LOOP_DEPTH);
	if (!scan->has_own)
		return scan->natives && scan->natives <= NATIVE_LOOP_DEPTH;
	return scan->own_natives <=
	       (scan->state == STATE_CONDITION ? OWN_CONDITION_DEPTH : OWN_LOOP_DEPTH);
}

static enum idleness idleness_of(const struct scan *scan)
{
	const unsigned int pauses =
		OVER(SLEEP) | OVER(CONDITION) | OVER(QUEUE) | OVER(POLL) | OVER(PIPE);

	if (scan->state == STATE_INTERPRETER_LOCK)
		return IDLE_NEVER;
	if (scan->flags & RULE_IDLE)
		return IDLE_ALWAYS;
	if (scan->flags & RULE_TAKES_WORK && is_main_loop(scan))
		return scan->state == STATE_POLL ? IDLE_ALWAYS : IDLE_AS_WORKER;

	/* A library's own thread, such as a timer or a reaper, between two rounds. */
	bool is_helper = !scan->has_own && is_main_loop(scan) && pauses & 1U << scan->state;

	if (scan->flags & RULE_JOINS)
		return is_helper ? IDLE_AS_WORKER : IDLE_IN_MAIN;
	return is_helper ? IDLE_IN_BACKGROUND : IDLE_NEVER;
}

/* A wait's stack ends in the scheduler, or, if it was read from outside, in the scheduler's caller.
 */
static enum scheduling read_scheduling(struct reason_finder *finder, uint32_t stack,
				       enum state state)
{
	const struct recording *recording = finder->recording;
	bool has_switched = false;

	for (; stack != STACK_EMPTY; stack = recording_stack(recording, stack)->caller) {
		uint32_t id = function_at(recording, stack);
		const struct frame *frame = recording_frame(recording, id);
		bool is_kernel = frame->kind == FRAME_KERNEL;

		if (is_kernel && matches(finder->switches, frame->name)) {
			has_switched = true;
			continue;
		}
		if (has_switched)
			return is_kernel && matches(finder->preemptions, frame->name)
				       ? SCHEDULING_RUNNABLE
				       : SCHEDULING_SLEEPING;
		/* Without kernel frames, a thread in a call that waits is nearly always waiting. */
		if (is_kernel ? rules_of(finder, id) || matches(finder->blockers, frame->name)
			      : frame->origin == ORIGIN_SYSTEM && state != STATE_OTHER)
			return SCHEDULING_SLEEPING;
		break;
	}
	return has_switched ? SCHEDULING_SLEEPING : SCHEDULING_RUNNING;
}

struct reason reason_find(struct reason_finder *finder, uint32_t stack)
{
	const struct recording *recording = finder->recording;
	struct scan scan = { STATE_OTHER };

	stack = view_own_stack(recording, stack);
	for (uint32_t at = stack; at != STACK_EMPTY && !is_finished(&scan);
	     at = recording_stack(recording, at)->caller)
		read_frame(finder, &scan, function_at(recording, at));
	return (struct reason){ .state = scan.state,
				.idleness = idleness_of(&scan),
				.scheduling = read_scheduling(finder, stack, scan.state),
				.has_own = scan.has_own,
				.has_own_script = scan.has_own && scan.has_script,
				.is_known = true };
}
