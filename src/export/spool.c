#include "export/spool.h"

#define FIRST_PAUSE_US (G_USEC_PER_SEC / 2)
#define PAUSE_MAX_US (60L * G_USEC_PER_SEC)
#define ASKED_PAUSE_MAX_SECONDS 3600
/* After so many answers of 500 in a row, the fault may lie in the profile. */
#define TRIES_IN_FRONT 3

struct spool {
	struct http *http;
	size_t limit_bytes;
	void (*begin)(void);
	void (*notice)(const char *message);
	GThread *thread;
	GMutex lock;
	GCond changed;
	GQueue bodies; /* all but the one in hand */
	size_t bytes; /* with that */
	gint64 end_us; /* 0 until it is closed */
	gint64 next_us, asked_us; /* the next try, and the earliest that the server allows */
	long last_status;
	unsigned int repeats; /* of that */
	struct spool_totals totals;
};

/* With the lock held. */
static void drop_overflow(struct spool *spool)
{
	while (spool->bytes > spool->limit_bytes && spool->bodies.length > 1) {
		g_autoptr(GBytes) oldest = g_queue_pop_head(&spool->bodies);

		spool->bytes -= g_bytes_get_size(oldest);
		if (!spool->totals.overflowed++)
			spool->notice("the spool is full, so the oldest profiles are dropped\nSee "
				      "to the server, or raise --push-spool.");
	}
}

static bool has_ended(void *pointer)
{
	gint64 end_us = __atomic_load_n(&((struct spool *)pointer)->end_us, __ATOMIC_RELAXED);

	return end_us && g_get_monotonic_time() >= end_us;
}

/* Anything else says that this request will never do. Credentials can be put right meanwhile. */
static bool is_worth_repeating(long status)
{
	return !status || status >= 500 || status == 401 || status == 403 || status == 404 ||
	       status == 408 || status == 429;
}

static const char *remedy_for(long status)
{
	return status == 401 || status == 403
		       ? "Check the credentials; sudo drops TRANSECT_PUSH_CREDENTIALS. "
	       : status / 100 == 3 ? "Give --push the address that it redirects to. "
				   : "";
}

/* With the lock held, which it lets go of meanwhile. Returns how long to pause. */
static gint64 send_first(struct spool *spool, gint64 last_pause_us)
{
	GBytes *body = g_queue_pop_head(&spool->bodies);

	g_mutex_unlock(&spool->lock);

	struct http_result result = http_post(spool->http, body, has_ended, spool);
	bool is_sent = result.status / 100 == 2,
	     is_kept = !is_sent && is_worth_repeating(result.status);
	g_autofree char *message = g_strdup_printf(
		"cannot push: %s\n%s%s", result.problem, remedy_for(result.status),
		is_kept ? "Profiles wait in the spool meanwhile." : "That profile is dropped.");
	gint64 asked_us = MIN(result.retry_after_seconds, ASKED_PAUSE_MAX_SECONDS) * G_USEC_PER_SEC;

	spool->repeats = result.status == spool->last_status ? spool->repeats + 1 : 1;
	spool->last_status = result.status;
	if (!is_sent && (!is_kept || spool->repeats == 1))
		spool->notice(message);
	g_mutex_lock(&spool->lock);
	if (is_kept) {
		bool gives_way = result.status == 500 && spool->repeats >= TRIES_IN_FRONT;

		(gives_way ? g_queue_push_tail : g_queue_push_head)(&spool->bodies, body);
		drop_overflow(spool);
		spool->asked_us = g_get_monotonic_time() + asked_us;
		return MAX(CLAMP(2 * last_pause_us, FIRST_PAUSE_US, PAUSE_MAX_US), asked_us);
	}
	spool->bytes -= g_bytes_get_size(body);
	++*(is_sent ? &spool->totals.sent : &spool->totals.refused);
	g_bytes_unref(body);
	return 0;
}

static void *run(void *pointer)
{
	struct spool *spool = pointer;
	gint64 pause_us = 0;

	spool->begin();
	g_mutex_lock(&spool->lock);
	while (!has_ended(spool) &&
	       (!spool->end_us || (spool->bodies.length && spool->next_us < spool->end_us))) {
		if (!spool->bodies.length) {
			g_cond_wait(&spool->changed, &spool->lock);
		} else if (g_get_monotonic_time() < spool->next_us) {
			g_cond_wait_until(&spool->changed, &spool->lock, spool->next_us);
		} else {
			pause_us = send_first(spool, MIN(pause_us, PAUSE_MAX_US));
			/* So that a fleet does not come back all at once. */
			spool->next_us =
				g_get_monotonic_time() +
				(gint64)((double)pause_us * g_random_double_range(1, 1.25));
		}
	}
	g_mutex_unlock(&spool->lock);
	return NULL;
}

struct spool *spool_new(struct http *http, size_t limit_bytes, void (*begin)(void),
			void (*notice)(const char *message))
{
	struct spool *spool =
		g_memdup2(&(struct spool){ http, limit_bytes, begin, notice }, sizeof(*spool));

	g_mutex_init(&spool->lock);
	g_cond_init(&spool->changed);
	return spool;
}

void spool_add(struct spool *spool, GBytes *body)
{
	/* Not before now: it must inherit the mask of signals that capture sets. */
	spool->thread = spool->thread ?: g_thread_new("push", run, spool);
	g_mutex_lock(&spool->lock);
	g_queue_push_tail(&spool->bodies, body);
	spool->bytes += g_bytes_get_size(body);
	drop_overflow(spool);
	g_cond_signal(&spool->changed);
	g_mutex_unlock(&spool->lock);
}

struct spool_totals spool_close(struct spool *spool, uint64_t patience_ns)
{
	g_mutex_lock(&spool->lock);
	__atomic_store_n(&spool->end_us, g_get_monotonic_time() + (gint64)(patience_ns / 1000),
			 __ATOMIC_RELAXED);
	/* The server may be back, and this is the last chance. */
	spool->next_us = spool->asked_us;
	g_cond_signal(&spool->changed);
	g_mutex_unlock(&spool->lock);
	if (spool->thread)
		g_thread_join(spool->thread);

	struct spool_totals totals = spool->totals;

	totals.unsent = spool->bodies.length;
	g_queue_clear_full(&spool->bodies, (GDestroyNotify)g_bytes_unref);
	g_mutex_clear(&spool->lock);
	g_cond_clear(&spool->changed);
	http_free(spool->http);
	g_free(spool);
	return totals;
}
