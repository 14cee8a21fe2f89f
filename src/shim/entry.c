/* The shim's entry points: a constructor for LD_PRELOAD, and functions for remote calls. */
#include <errno.h>

#include "shim/base/channel.h"
#include "shim/heap/heap.h"
#include "shim/linking/linkage.h"
#include "shim/trace/session.h"

SHIM_EXPORT bool transect_shim_is_loaded;

static __attribute__((constructor)) void begin_at_launch(void)
{
	static struct shim_settings settings;
	int saved_errno = errno;

	transect_shim_is_loaded = true;
	/* A process in which LD_PRELOAD failed still has SHIM_VARIABLE at an injection. */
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

/* The next two run on a thread that was stopped outside the shim, the loader and any allocator. */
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

void transect_shim_request_hooks(void)
{
	session_request_hook();
}
