#include "export/spool.h"

#define BACKOFF_MIN_US (G_USEC_PER_SEC / 2)
#define BACKOFF_MAX_US (60L * G_USEC_PER_SEC)
#define RETRY_AFTER_MAX_SECONDS 3600
/* After this many HTTP 500s in a row the profile may be at fault, and goes to the queue's tail. */
#define TRIES_AT_HEAD 3

struct spool {
	struct http *http;
	size_t limit_bytes;
	void (*begin)(void);
	void (*notice)(const char *message);
	GThread *thread;
	GMutex lock;
	GCond changed;
	GQueue bodies; /* excludes the request being sent */
	size_t bytes; /* includes it */
	gint64 end_us; /* the deadline that spool_close() sets; 0 before that */
	gint64 next_us, allowed_us; /* the next attempt, and the earliest that Retry-After allows */
	long last_status;
	unsigned int repeats; /* consecutive responses with `last_status` */
	struct spool_totals totals;
};

/* The caller holds the lock. */
static void drop_overflow(struct spool *spool)
{
	while (spool->bytes > spool->limit_bytes && spool->bodies.length > 1) {
		g_autoptr(GBytes) oldest = g_queue_pop_head(&spool->bodies);

		spool->bytes -= g_bytes_get_size(oldest);
		if (!spool->totals.overflowed++)
			spool->notice(
				"the spool is full, so the oldest profiles are dropped\nCheck that "
				"the server is reachable, or raise --push-spool.");
	}
}

static bool is_past_deadline(void *pointer)
{
	gint64 end_us = __atomic_load_n(&((struct spool *)pointer)->end_us, __ATOMIC_RELAXED);

	return end_us && g_get_monotonic_time() >= end_us;
}

/* Any other status is a permanent failure. Credentials can be corrected between retries. */
static bool is_retryable(long status)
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

/* The caller holds the lock, which is dropped during the request. Returns the backoff. */
static gint64 send_first(struct spool *spool, gint64 last_backoff_us)
{
	GBytes *body = g_queue_pop_head(&spool->bodies);

	g_mutex_unlock(&spool->lock);

	struct http_result result = http_post(spool->http, body, is_past_deadline, spool);
	bool is_sent = result.status / 100 == 2, is_kept = !is_sent && is_retryable(result.status);
	g_autofree char *message = g_strdup_printf(
		"cannot push: %s\n%s%s", result.problem, remedy_for(result.status),
		is_kept ? "Profiles wait in the spool meanwhile." : "That profile is dropped.");
	gint64 delay_us = MIN(result.retry_after_seconds, RETRY_AFTER_MAX_SECONDS) * G_USEC_PER_SEC;

	spool->repeats = result.status == spool->last_status ? spool->repeats + 1 : 1;
	spool->last_status = result.status;
	if (!is_sent && (!is_kept || spool->repeats == 1))
		spool->notice(message);
	g_mutex_lock(&spool->lock);
	if (is_kept) {
		bool to_tail = result.status == 500 && spool->repeats >= TRIES_AT_HEAD;

		(to_tail ? g_queue_push_tail : g_queue_push_head)(&spool->bodies, body);
		drop_overflow(spool);
		spool->allowed_us = g_get_monotonic_time() + delay_us;
		return MAX(CLAMP(2 * last_backoff_us, BACKOFF_MIN_US, BACKOFF_MAX_US), delay_us);
	}
	spool->bytes -= g_bytes_get_size(body);
	++*(is_sent ? &spool->totals.sent : &spool->totals.refused);
	g_bytes_unref(body);
	return 0;
}

static void *run(void *pointer)
{
	struct spool *spool = pointer;
	gint64 backoff_us = 0;

	spool->begin();
	g_mutex_lock(&spool->lock);
	while (!is_past_deadline(spool) &&
	       (!spool->end_us || (spool->bodies.length && spool->next_us < spool->end_us))) {
		if (!spool->bodies.length) {
			g_cond_wait(&spool->changed, &spool->lock);
		} else if (g_get_monotonic_time() < spool->next_us) {
			g_cond_wait_until(&spool->changed, &spool->lock, spool->next_us);
		} else {
			backoff_us = send_first(spool, MIN(backoff_us, BACKOFF_MAX_US));
			/* Add jitter, so that a fleet of machines does not retry all at once. */
			spool->next_us =
				g_get_monotonic_time() +
				(gint64)((double)backoff_us * g_random_double_range(1, 1.25));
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
	/* Start the thread only now, so that it inherits the signal mask that capture sets. */
	spool->thread = spool->thread ?: g_thread_new("push", run, spool);
	g_mutex_lock(&spool->lock);
	g_queue_push_tail(&spool->bodies, body);
	spool->bytes += g_bytes_get_size(body);
	drop_overflow(spool);
	g_cond_signal(&spool->changed);
	g_mutex_unlock(&spool->lock);
}

struct spool_totals spool_close(struct spool *spool, uint64_t timeout_ns)
{
	g_mutex_lock(&spool->lock);
	__atomic_store_n(&spool->end_us, g_get_monotonic_time() + (gint64)(timeout_ns / 1000),
			 __ATOMIC_RELAXED);
	/* Skip the backoff: the server may be up again, and this is the last chance. */
	spool->next_us = spool->allowed_us;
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
