/* Attaches to a process's static probes, allocator or memory, and passes on each event. */
#pragma once

#include "abi/heap.h"
#include "abi/probe_events.h"
#include "backend/bpf/ring_reader.h"

struct probe_events;

struct probe_event {
	const struct record_header *header; /* of a struct probe_record or heap_record */
	size_t size;
	const struct image *image;
	uint32_t stack; /* one of the recording's, and empty unless it was asked for */
};

typedef void probe_callback(void *context, const struct probe_event *probe_event);

/* All arguments are borrowed. */
struct probe_events *probe_events_new(struct bpf_loader *loader, struct subjects *subjects,
				      struct collector *collector, struct recording *recording);
void probe_events_free(struct probe_events *probe_events);
void probe_events_listen(struct probe_events *probe_events, probe_callback *callback,
			 void *context);

struct heap_site {
	uint64_t offset;
	enum heap_role role;
};

/* These return false, with errno, on failure. `fd` is the file that has the probe. */
bool probe_events_attach(struct probe_events *probe_events, int fd, const char *provider,
			 const char *name, union probe_cookie cookie);
bool probe_events_attach_heap(struct probe_events *probe_events, pid_t pid, int fd,
			      const struct heap_site *sites, size_t count);
/* Covers the threads that the process will start too. */
bool probe_events_watch(struct probe_events *probe_events, pid_t pid, uint64_t address);

/* Returns how many processes' probes had ended with a thread. */
unsigned int probe_events_renew(struct probe_events *probe_events);

/* Takes the events so far, and then lets go of a process. */
void probe_events_detach(struct probe_events *probe_events, pid_t pid);
void probe_events_detach_exited(struct probe_events *probe_events, pid_t pid);

/* Makes room among the sampled blocks whose end the kernel tells of. */
void probe_events_forget_block(struct probe_events *probe_events, pid_t pid, uint64_t address);
