/* The two ways into the shim: being preloaded, and being called by an injected thread. */
#include <errno.h>

#include "shim/base/channel.h"
#include "shim/heap/heap.h"
#include "shim/linking/linkage.h"
#include "shim/session/session.h"

SHIM_EXPORT bool transect_shim_is_loaded;

static __attribute__((constructor)) void begin_at_launch(void)
{
	static struct shim_settings settings;
	int saved_errno = errno;

	transect_shim_is_loaded = true;
	/* A process that could not preload us still has our variable when we are injected. */
	if (!linkage_was_preloaded())
		return;
	if (channel_read_settings(&settings) && settings.sample_bytes) {
		if (heap_begin_at_launch(&settings))
			session_sample_heap(true);
	} else {
		session_begin_at_launch(&settings);
	}
	errno = saved_errno;
}

/* For the rest, the thread has been interrupted outside the shim, the loader and any allocator. */
long transect_shim_is_early(void)
{
	int saved_errno = errno;
	bool is_early = session_is_early();

	errno = saved_errno;
	return is_early;
}

void transect_shim_attach(const struct shim_settings *settings)
{
	int saved_errno = errno;

	session_state.runtime_word = settings->runtime_word;
	if (!settings->sample_bytes)
		session_attach(settings);
	else if (heap_attach(settings))
		session_sample_heap(false);
	errno = saved_errno;
}

void transect_shim_nudge(void)
{
	session_nudge();
}
