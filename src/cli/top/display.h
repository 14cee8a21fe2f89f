/* The curses interface of `transect top`: a list of lines, functions or threads, and key handling.
 */
#pragma once

#include "recording/recording.h"

struct display;

/* Takes over the terminal, starting in the view `frames`. Fails if TERM is not usable. */
struct display *display_open(enum view_frames frames, GError **error);
void display_close(struct display *display);

/*
 * Shows the recording's samples, which cover `span_ns`. Does nothing while paused. The recording
 * must outlive the display.
 */
void display_update(struct display *display, const struct recording *recording, uint64_t span_ns);

/* Handles pending key presses and terminal resizes. Returns false if the user quit. */
bool display_take_keys(struct display *display);
