#include "shim/base/fork_page.h"

#include <sys/mman.h>

struct fork_page fork_page;

bool fork_page_set_up(void)
{
	static bool is_ready;

	if (!is_ready)
		is_ready = madvise(&fork_page, sizeof(fork_page), MADV_WIPEONFORK) == 0;
	return is_ready;
}
