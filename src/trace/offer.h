/* What a process tells of itself with nothing loaded into it: by static probes, or to a watchpoint.
 */
#pragma once

#include "abi/taps.h"
#include "inject/survey.h"

#define OFFER_OWN_PROVIDER "transect"

enum tap_role {
	TAP_ENTRY,
	TAP_RETURN,
	TAP_LINE,
	TAP_GC_START,
	TAP_GC_DONE,
	TAP_CREATED,
	TAP_DELETED,
	TAP_IMPORT_START,
	TAP_IMPORT_DONE,
	TAP_MARKING,
	TAP_SWEEPING,
	TAP_PHASE_END,
	TAP_RUBY_CREATED,
};

struct offered_probe {
	int fd; /* the survey's */
	const char *provider, *name;
	union tap_cookie cookie;
};

struct offer {
	unsigned int kinds; /* enum trace_kind: those of the wanted that it can give */
	GArray *probes; /* of struct offered_probe */
	u64 watched; /* the address of a collector's flag, or 0 */
	bool is_own; /* the probes are those of transect/probes.h */
	GPtrArray *notes; /* on what they cannot tell */
};

struct offer offer_make(const struct survey *survey, unsigned int wanted);
void offer_clear(struct offer *offer);

typedef struct offer Offer;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Offer, offer_clear)
