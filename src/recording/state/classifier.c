/* Joins what capture recorded, the reason in a stack, and what the other threads were doing. */
#include "recording/state/reason.h"

#include "recording/pair.h"

/* Shares of the time of the longest-lived thread. */
#define WORK_TO_SUPERVISE 0.1 /* other threads must work this much for a join to be idle */
#define WORK_TO_SHOW 0.01 /* with less work than this, the idle time is the answer */
#define WORK_TO_SHOW_ALONE 0.1 /* the same, if there is only one thread */

struct state_classifier {
	const struct recording *recording;
	struct reason_finder *finder; /* made when it is first needed */
	struct reason *reasons; /* by stack */
	bool applies;
	char *lock_title, *lock_phrase;
	int32_t program; /* the pid of a launched program that ran to its end, or 0 */

	/* Of all threads together; found when a wait is first idle. */
	bool has_surveyed, others_work, sets_aside;
};

/* Sums for the survey. */
struct survey {
	GHashTable *threads; /* (pid, tid) -> its struct thread_sums */
	double work, longest;
};

struct thread_sums {
	double all, work, supervising;
};

/* The name that all of the recording's languages have for their lock, or NULL. */
static const char *find_lock_name(const struct recording *recording)
{
	const char *name = NULL;

	for (guint index = 0; index < recording->languages->len; index++) {
		const struct language *language = recording->languages->pdata[index];

		if (name && language->lock_name && !g_str_equal(name, language->lock_name))
			return NULL;
		name = language->lock_name ?: name;
	}
	return name;
}

static struct reason reason_of_stack(struct state_classifier *classifier, uint32_t stack)
{
	if (!classifier->finder) {
		classifier->finder = reason_finder_new(classifier->recording);
		classifier->reasons = g_new0(struct reason, classifier->recording->stacks->len);
	}
	if (!classifier->reasons[stack].is_known)
		classifier->reasons[stack] = reason_find(classifier->finder, stack);
	return classifier->reasons[stack];
}

/* A process whose main thread ran own code, and when. */
struct candidate {
	int32_t pid;
	bool has_script;
	uint64_t time_ns;
	uint32_t order; /* among those of one time */
};

static void consider(struct state_classifier *classifier, struct candidate *best,
		     struct candidate one, uint32_t stack)
{
	bool is_earlier = one.time_ns != best->time_ns ? one.time_ns < best->time_ns
						       : one.order < best->order;

	if (best->has_script && !is_earlier)
		return;

	struct reason reason = reason_of_stack(classifier, stack);

	one.has_script = reason.has_own_script;
	if (reason.has_own &&
	    (!best->pid || (one.has_script == best->has_script ? is_earlier : one.has_script)))
		*best = one;
}

/*
 * The first process to run own code, since the command may be a wrapper such as a shell. Own
 * scripts go before native code, which may be such a wrapper's.
 */
static int32_t find_program(struct state_classifier *classifier)
{
	const struct recording *recording = classifier->recording;
	struct candidate best = { 0 };

	for (guint index = 0; classifier->applies && index < recording->samples->len; index++) {
		const struct sample *sample = recording_sample(recording, index);
		const struct thread *thread = recording_thread(recording, sample->thread);

		if (thread->pid == thread->tid)
			consider(classifier, &best,
				 (struct candidate){ thread->pid, .time_ns = sample->time_ns,
						     .order = sample->thread },
				 sample->stack);
	}
	for (guint index = 0; index < recording->timeline.waits->len; index++) {
		const struct thread_wait *wait = timeline_wait(&recording->timeline, index);
		const struct thread_lifetime *thread =
			timeline_lifetime(&recording->timeline, wait->lifetime);

		if (thread->pid == thread->tid)
			consider(classifier, &best,
				 (struct candidate){ thread->pid, .time_ns = wait->start_ns },
				 wait->stack);
	}
	return best.pid;
}

struct state_classifier *state_classifier_new(const struct recording *recording)
{
	const char *lock_name = find_lock_name(recording);
	struct state_classifier classifier = {
		.recording = recording,
		.applies = state_applies_to(recording),
		.lock_title = g_strdup(lock_name),
		.lock_phrase = lock_name ? g_strconcat("waiting for the ", lock_name, NULL) : NULL,
	};

	if (recording->metadata.whole_run)
		classifier.program = find_program(&classifier);
	return g_memdup2(&classifier, sizeof(classifier));
}

void state_classifier_free(struct state_classifier *classifier)
{
	if (!classifier)
		return;
	reason_finder_free(classifier->finder);
	g_free(classifier->reasons);
	g_free(classifier->lock_title);
	g_free(classifier->lock_phrase);
	g_free(classifier);
}

const char *state_title(const struct state_classifier *classifier, enum state state)
{
	return state == STATE_INTERPRETER_LOCK && classifier->lock_title ? classifier->lock_title
									 : state_info(state)->title;
}

const char *state_phrase(const struct state_classifier *classifier, enum state state)
{
	return state == STATE_INTERPRETER_LOCK && classifier->lock_phrase
		       ? classifier->lock_phrase
		       : state_info(state)->phrase;
}

/* A stretch of one thread's time. */
struct stretch {
	int32_t pid, tid;
	uint32_t stack;
	enum scheduling scheduling;
};

/* The result's idleness is IDLE_NEVER, IDLE_ALWAYS or IDLE_IN_MAIN. */
static struct reason reason_of(struct state_classifier *classifier, struct stretch stretch)
{
	if (stretch.scheduling == SCHEDULING_RUNNING)
		return (struct reason){ STATE_RUNNING };
	if (stretch.scheduling == SCHEDULING_RUNNABLE)
		return (struct reason){ STATE_PREEMPTED };
	if (stretch.scheduling == SCHEDULING_GIL)
		return (struct reason){ STATE_INTERPRETER_LOCK };

	struct reason reason = reason_of_stack(classifier, stretch.stack);
	bool is_main = stretch.pid == stretch.tid;

	if (reason.state == STATE_POLL && stretch.scheduling == SCHEDULING_AWAITS_SOCKET) {
		reason.state = STATE_SOCKET;
		/* It may well wait for an answer, unless a rule knows better. */
		reason.idleness =
			reason.idleness == IDLE_IN_BACKGROUND ? IDLE_NEVER : reason.idleness;
	}
	if (reason.state == STATE_POLL && stretch.scheduling == SCHEDULING_AWAITS_PIPE)
		reason.state = STATE_PIPE;
	if (reason.state == STATE_OTHER && stretch.scheduling == SCHEDULING_AWAITS_THREAD)
		reason = (struct reason){ STATE_THREAD, IDLE_IN_MAIN };
	/* A program that ends by itself is no server, so a poll or accept only delayed it. */
	if (is_main && stretch.pid == classifier->program && reason.has_own &&
	    (reason.state == STATE_POLL || reason.state == STATE_SOCKET))
		reason.idleness = IDLE_NEVER;
	if (reason.idleness == IDLE_AS_WORKER)
		reason.idleness = is_main ? IDLE_IN_MAIN : IDLE_ALWAYS;
	else if (reason.idleness == IDLE_IN_BACKGROUND)
		reason.idleness = is_main ? IDLE_NEVER : IDLE_ALWAYS;
	else if (reason.idleness == IDLE_IN_MAIN && !is_main)
		reason.idleness = IDLE_NEVER;
	return reason;
}

static struct stretch stretch_of_sample(struct state_classifier *classifier,
					const struct sample *sample)
{
	const struct recording *recording = classifier->recording;
	const struct thread *thread = recording_thread(recording, sample->thread);
	struct stretch stretch = { thread->pid, thread->tid, sample->stack, sample->scheduling };

	if (stretch.scheduling != SCHEDULING_UNRECORDED)
		return stretch;
	stretch.scheduling = classifier->applies
				     ? reason_of_stack(classifier, sample->stack).scheduling
				     : SCHEDULING_RUNNING;
	if (stretch.scheduling == SCHEDULING_RUNNING &&
	    recording_unit(recording).kind == UNIT_OFF_CPU_US)
		stretch.scheduling = SCHEDULING_SLEEPING;
	return stretch;
}

static struct stretch stretch_of_wait(const struct recording *recording,
				      const struct thread_wait *wait)
{
	const struct thread_lifetime *thread =
		timeline_lifetime(&recording->timeline, wait->lifetime);

	return (struct stretch){ thread->pid, thread->tid, wait->stack,
				 scheduling_of(wait->activity, wait->awaited) };
}

static struct stretch stretch_of_thread(const struct thread_lifetime *thread)
{
	return (struct stretch){ thread->pid, thread->tid, thread->stack,
				 scheduling_of(thread->activity, thread->awaited) };
}

static void add_to_survey(struct state_classifier *classifier, struct survey *survey,
			  struct stretch stretch, double amount)
{
	void *key = pair_key(stretch.pid, stretch.tid);
	struct thread_sums *sums = g_hash_table_lookup(survey->threads, key);
	enum idleness idleness = reason_of(classifier, stretch).idleness;

	if (!sums) {
		sums = g_new0(struct thread_sums, 1);
		g_hash_table_insert(survey->threads, key, sums);
	}
	sums->all += amount;
	sums->work += idleness == IDLE_NEVER ? amount : 0;
	sums->supervising += idleness == IDLE_IN_MAIN ? amount : 0;
	survey->work += idleness == IDLE_NEVER ? amount : 0;
	survey->longest = MAX(survey->longest, sums->all);
}

static void survey_timeline(struct state_classifier *classifier, struct survey *survey)
{
	const struct recording *recording = classifier->recording;
	const struct timeline *timeline = &recording->timeline;

	for (guint index = 0; index < timeline->lifetimes->len; index++) {
		const struct thread_lifetime *thread = timeline_lifetime(timeline, index);

		if (recording_is(recording, RECORDING_DUMP))
			add_to_survey(classifier, survey, stretch_of_thread(thread), 1);
		else
			add_to_survey(classifier, survey,
				      (struct stretch){ thread->pid, thread->tid, STACK_EMPTY,
							SCHEDULING_RUNNING },
				      (double)(thread->ns[ACTIVITY_RUNNING] +
					       thread->ns[ACTIVITY_RUNNABLE]));
	}
	for (guint index = 0; index < timeline->waits->len; index++) {
		const struct thread_wait *wait = timeline_wait(timeline, index);

		add_to_survey(classifier, survey, stretch_of_wait(recording, wait),
			      (double)(wait->woken_ns - wait->start_ns));
	}
}

static void take_survey(struct state_classifier *classifier)
{
	const struct recording *recording = classifier->recording;
	g_autoptr(GHashTable) threads = g_hash_table_new_full(pair_hash, NULL, NULL, g_free);
	struct survey survey = { threads };
	struct thread_sums most = { 0 }, *sums;
	double supervising = 0;
	GHashTableIter iterator;

	if (recording->timeline.lifetimes->len)
		survey_timeline(classifier, &survey);
	for (guint index = 0; classifier->applies && index < recording->samples->len; index++) {
		const struct sample *sample = recording_sample(recording, index);

		add_to_survey(classifier, &survey, stretch_of_sample(classifier, sample),
			      (double)sample->count);
	}
	g_hash_table_iter_init(&iterator, threads);
	while (g_hash_table_iter_next(&iterator, NULL, (void **)&sums)) {
		supervising += sums->supervising;
		if (sums->supervising > most.supervising)
			most = *sums;
	}
	/* A join for which nothing works is a hang, or waits for what the recording lacks. */
	classifier->others_work = survey.work - most.work >= WORK_TO_SUPERVISE * most.supervising;
	classifier->sets_aside =
		survey.work + (classifier->others_work ? 0 : supervising) >=
		survey.longest *
			(g_hash_table_size(threads) > 1 ? WORK_TO_SHOW : WORK_TO_SHOW_ALONE);
	classifier->has_surveyed = true;
}

static struct classified classify(struct state_classifier *classifier, struct stretch stretch)
{
	struct reason reason = reason_of(classifier, stretch);

	if (reason.idleness == IDLE_NEVER)
		return (struct classified){ reason.state };
	if (!classifier->has_surveyed)
		take_survey(classifier);

	bool is_idle = reason.idleness == IDLE_ALWAYS || classifier->others_work;

	return (struct classified){ reason.state, is_idle, is_idle && classifier->sets_aside };
}

struct classified state_of(struct state_classifier *classifier, const struct sample *sample)
{
	return classify(classifier, stretch_of_sample(classifier, sample));
}

struct classified state_of_wait(struct state_classifier *classifier, const struct thread_wait *wait)
{
	return classify(classifier, stretch_of_wait(classifier->recording, wait));
}

struct classified state_of_thread(struct state_classifier *classifier,
				  const struct thread_lifetime *thread)
{
	return classify(classifier, stretch_of_thread(thread));
}

struct state_totals state_totals(struct state_classifier *classifier)
{
	const struct recording *recording = classifier->recording;
	struct state_totals totals = { 0 };

	for (guint index = 0; index < recording->samples->len; index++) {
		const struct sample *sample = recording_sample(recording, index);
		struct classified found = state_of(classifier, sample);

		(found.is_set_aside ? totals.set_aside : totals.shown)[found.state] +=
			sample->count;
		*(found.is_set_aside ? &totals.all_set_aside : &totals.all_shown) += sample->count;
	}
	return totals;
}
