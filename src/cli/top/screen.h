/* The screen of transect top: the functions or the threads of a recording's samples, and its keys.
 */
#pragma once

#include "recording/recording.h"

struct screen;

/* Takes over the terminal on stdin and stdout. `frames` is the view to start with. */
struct screen *screen_open(enum view_frames frames, GError **error);
void screen_close(struct screen *screen);

/* Shows the recording's samples, which span so much time; unless the screen is paused. */
void screen_update(struct screen *screen, const struct recording *recording, uint64_t span_ns);

/* Takes the keys that are waiting, and any change of size. Returns false when it is time to quit.
 */
bool screen_take_keys(struct screen *screen);
