/* Detaches uprobes in a thread pool, since each detach waits some 50 ms for RCU grace periods. */
#pragma once

#include <stdbool.h>

struct bpf_link;
struct detacher;

struct detacher *detacher_new(void);

/* Returns once all are detached. */
void detacher_free(struct detacher *detacher);

/* Whether some probes still wait for a free thread. */
bool detacher_has_queue(struct detacher *detacher);

/* Takes `link`, or `fd` if that is NULL. Not for USDT: libbpf's USDT manager is not thread-safe. */
void detacher_take(struct detacher *detacher, struct bpf_link *link, int fd);
