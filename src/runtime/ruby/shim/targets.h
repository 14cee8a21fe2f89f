/*
 * Hooks on single instruction sequences. Those of these functions that make objects must run under
 * ruby_call_unobserved().
 */
#pragma once

#include "runtime/ruby/shim/shim.h"

/* A hidden array and a hidden identity hash, which may hold internal objects. */
ruby_value targets_new_list(void);
ruby_value targets_new_set(void);

/* A list of the instruction sequences that are directly nested in this one. */
ruby_value targets_children(u64 iseq);

void targets_begin(ruby_hook *hook, u32 events);

/* Hooks the list's instruction sequences, and all that are nested in them. */
bool targets_add(ruby_value candidates, bool may_be_compiled);
bool targets_has(u64 iseq);
bool targets_has_any(void);
bool targets_are_full(void);

/* From any hook. No event is passed on after this. */
void targets_end(void);

/* From a postponed job. Returns whether it has removed hooks. */
bool targets_release(void);
