/* Finds the libraries whose calls of malloc bypass the shim, and notes them in the recording. */
#pragma once

#include "process/image.h"
#include "recording/recording.h"

struct blind_spots;

/* What is known of one process. It starts as zeros. */
struct blind_spot_search {
	u64 next_ns, delay_ns;
	guint regions;
	bool has_namespaces, has_bypass;
};

/* `recording` is borrowed. */
struct blind_spots *blind_spots_new(struct recording *recording, bool is_preloaded);
void blind_spots_free(struct blind_spots *spots);

/*
 * For a process that has the shim. Lazy binding can fill a GOT slot long after its library was
 * loaded, so call this often: it searches at once if files have been mapped, and then backs off.
 */
void blind_spots_search(struct blind_spots *spots, struct blind_spot_search *search,
			const struct image *image);
