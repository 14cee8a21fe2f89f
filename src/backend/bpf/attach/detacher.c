#include "backend/bpf/attach/detacher.h"

#include <bpf/libbpf.h>
#include <glib.h>
#include <unistd.h>

#define THREADS 32

struct job {
	struct bpf_link *link;
	int fd;
};

static void detach(void *pointer, void *unused)
{
	g_autofree struct job *job = pointer;

	if (job->link)
		bpf_link__destroy(job->link);
	else
		close(job->fd);
}

struct detacher *detacher_new(void)
{
	return (struct detacher *)g_thread_pool_new(detach, NULL, THREADS, false, NULL);
}

void detacher_free(struct detacher *detacher)
{
	if (detacher)
		g_thread_pool_free((GThreadPool *)detacher, false, true);
}

bool detacher_has_queue(struct detacher *detacher)
{
	return detacher && g_thread_pool_unprocessed((GThreadPool *)detacher);
}

void detacher_take(struct detacher *detacher, struct bpf_link *link, int fd)
{
	g_thread_pool_push((GThreadPool *)detacher,
			   g_memdup2(&(struct job){ link, fd }, sizeof(struct job)), NULL);
}
