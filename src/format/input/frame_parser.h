/* Parses the fields of a folded stack, as transect, py-spy, rbspy and Austin write them. */
#pragma once

#include "recording/recording.h"
#include "runtime/languages.h"

struct frame_parser;

/* Detects the dialect of folded stacks from their frames. Returns NULL if none stands out. */
const char *frame_parser_find_dialect(const char *text);

/* `dialect` is borrowed, and may be NULL. */
struct frame_parser *frame_parser_new(const char *dialect);
void frame_parser_free(struct frame_parser *parser);

uint32_t frame_parser_add(const struct frame_parser *parser, struct recording *recording,
			  const char *field, bool in_kernel);

/*
 * Consumes the leading fields of `*stack` that explicitly name a process or a thread, as strsep()
 * would, and returns whether there were any. `thread->name` then points into the stack.
 */
bool frame_parser_thread(const struct frame_parser *parser, char **stack, struct thread *thread);
