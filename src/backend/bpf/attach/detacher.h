/* Detaches probes side by side, since each waits some 50 ms for the whole kernel. */
#pragma once

#include <stdbool.h>

struct bpf_link;
struct detacher;

struct detacher *detacher_new(void);

/* Returns once all are detached. */
void detacher_free(struct detacher *detacher);

/* Whether some probes still wait for a free thread. */
bool detacher_has_queue(struct detacher *detacher);

/* Takes the link, or without one `fd`. Not a static probe's: libbpf's bookkeeping of those is not
 * safe for threads. */
void detacher_take(struct detacher *detacher, struct bpf_link *link, int fd);
