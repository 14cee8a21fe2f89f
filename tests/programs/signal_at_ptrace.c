/*
 * Preloaded: just before a process's SIGNAL_AT'th call of ptrace(), sends SIGNAL_NUMBER to that
 * process or to SIGNAL_GROUP, and then waits for SIGNAL_PAUSE_MS. Before any call it waits for
 * EACH_PAUSE_MS.
 */
#include <dlfcn.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

long ptrace(int request, pid_t tid, void *address, void *data);

static long setting(const char *name)
{
	return strtol(getenv(name) ?: "0", NULL, 10);
}

long ptrace(int request, pid_t tid, void *address, void *data)
{
	static long calls;
	long (*real)(int, pid_t, void *, void *) = dlsym(RTLD_NEXT, "ptrace");

	if (++calls == setting("SIGNAL_AT")) {
		kill((pid_t)-setting("SIGNAL_GROUP") ?: getpid(), (int)setting("SIGNAL_NUMBER"));
		usleep(setting("SIGNAL_PAUSE_MS") * 1000);
	}
	usleep(setting("EACH_PAUSE_MS") * 1000);
	return real(request, tid, address, data);
}
