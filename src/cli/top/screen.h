/* The curses interface of `transect top`: a list of functions or threads, and key handling. */
#pragma once

#include "recording/recording.h"

struct screen;

/* Takes over the terminal, starting in the view `frames`. Fails if TERM is not usable. */
struct screen *screen_open(enum view_frames frames, GError **error);
void screen_close(struct screen *screen);

/* Shows the recording's samples, which cover `span_ns`. Does nothing while paused. */
void screen_update(struct screen *screen, const struct recording *recording, uint64_t span_ns);

/* Handles pending key presses and terminal resizes. Returns false if the user quit. */
bool screen_take_keys(struct screen *screen);
