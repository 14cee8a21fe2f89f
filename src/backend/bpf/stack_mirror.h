/* The stack pages that one slot of the BPF programs has sent. Later records carry only changes. */
#pragma once

#include "abi/sample.h"
#include "base/snapshot.h"

struct stack_mirror {
	/* Private. Each is allocated when first used. */
	u8 *pages[STACK_MIRROR_PAGES];
};

void stack_mirror_clear(struct stack_mirror *mirror);

/* Applies the record's changes, and adds the resulting page to `memory`. */
void stack_mirror_take(struct stack_mirror *mirror, const struct stack_page_record *record,
		       struct snapshot *memory);
