/*
 * Preloaded: just before a process's SIGNAL_AT'th call of ptrace(), sends SIGNAL_NUMBER to that
 * process or to SIGNAL_GROUP, and then waits for SIGNAL_PAUSE_MS. Before any call it waits for
 * EACH_PAUSE_MS. With SIGNAL_REQUEST, only calls with that request are counted.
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

/* Even a sleep of 0 would give up the CPU. */
static void pause_for(const char *name)
{
	if (setting(name))
		usleep(setting(name) * 1000);
}

long ptrace(int request, pid_t tid, void *address, void *data)
{
	static long calls;
	long (*real)(int, pid_t, void *, void *) = dlsym(RTLD_NEXT, "ptrace");

	if (request == (setting("SIGNAL_REQUEST") ?: request) && ++calls == setting("SIGNAL_AT")) {
		kill((pid_t)-setting("SIGNAL_GROUP") ?: getpid(), (int)setting("SIGNAL_NUMBER"));
		pause_for("SIGNAL_PAUSE_MS");
	}
	pause_for("EACH_PAUSE_MS");
	return real(request, tid, address, data);
}
