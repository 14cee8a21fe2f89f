#include "process/identity.h"

#include <unistd.h>

#include "base/clock.h"
#include "base/procfs.h"

#define CONTAINER_ID_DIGITS 64

static void replace(char **field, char *value)
{
	g_free(*field);
	*field = value;
}

/* Runtimes name a container's cgroup "ID", or "docker-ID.scope", "cri-containerd-ID.scope", ... */
static char *find_container_id(const char *folder)
{
	const char *dash = strrchr(folder, '-'), *id = dash ? dash + 1 : folder;

	/* conmon is the runtime's monitor, which runs beside the container. */
	if (strspn(id, "0123456789abcdef") != CONTAINER_ID_DIGITS || strstr(folder, "conmon"))
		return NULL;
	return g_strndup(id, CONTAINER_ID_DIGITS);
}

void identity_parse_cgroups(struct identity *identity, const char *text)
{
	g_auto(GStrv) folders = g_strsplit_set(text, "/\n", -1);

	replace(&identity->container, NULL);
	replace(&identity->service, NULL);
	/* Both can be nested, and the innermost is the process's own. */
	for (char **folder = folders; *folder; folder++) {
		char *id = find_container_id(*folder);

		if (id)
			replace(&identity->container, id);
		else if (g_str_has_suffix(*folder, ".service"))
			replace(&identity->service, g_strdup(*folder));
	}
}

void identity_inherit(struct identity *identity, const struct identity *parent, uint64_t fork_ns)
{
	struct timespec uptime;

	clock_gettime(CLOCK_BOOTTIME, &uptime);
	*identity = (struct identity){
		.start_ns =
			uptime.tv_sec * NS_PER_SECOND + uptime.tv_nsec - (clock_now_ns() - fork_ns),
		.name = g_strdup(parent->name),
		.container = g_strdup(parent->container),
		.service = g_strdup(parent->service),
	};
}

const struct identity *identity_read(struct identity *identity, pid_t pid)
{
	if (identity->is_current)
		return identity;

	g_autofree char *path = g_strdup_printf("/proc/%d/cgroup", pid);
	g_autofree char *cgroups = procfs_read_file(path);

	struct procfs_thread thread;

	if (cgroups)
		identity_parse_cgroups(identity, cgroups);
	if (procfs_read_thread(pid, &thread))
		replace(&identity->name, g_strdup(thread.name));
	if (!identity->start_ns)
		identity->start_ns =
			procfs_start_ticks(pid) * (NS_PER_SECOND / sysconf(_SC_CLK_TCK));
	identity->is_current = true;
	return identity;
}

void identity_exec(struct identity *identity)
{
	uint64_t start_ns = identity->start_ns;

	identity_clear(identity);
	identity->start_ns = start_ns;
}

void identity_clear(struct identity *identity)
{
	g_free(identity->name);
	g_free(identity->container);
	g_free(identity->service);
	*identity = (struct identity){ 0 };
}
