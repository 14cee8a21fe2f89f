#include "shim/base/limits.h"

#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "shim/base/memory.h"
#include "shim/base/status.h"

#define SHARE 8

u64 limits_get(int resource)
{
	struct rlimit limit;

	return syscall(SYS_prlimit64, 0, resource, NULL, &limit) == 0 ? limit.rlim_cur
								      : RLIM_INFINITY;
}

bool limits_allow_shm(u64 bytes)
{
	return limits_get(RLIMIT_AS) / SHARE >= bytes;
}

static u64 left_under(u64 limit, u64 used_bytes)
{
	return limit > used_bytes ? limit - used_bytes : 0;
}

void limits_set_budget(u64 least_bytes)
{
	u64 address = limits_get(RLIMIT_AS), data = limits_get(RLIMIT_DATA);
	struct status status = { 0 };

	if ((address != RLIM_INFINITY || data != RLIM_INFINITY) && !status_read(0, &status))
		address = data = 0;
	address = left_under(address, status.address_bytes);
	data = left_under(data, status.data_bytes);

	u64 share = (address < data ? address : data) / SHARE;

	memory_set_budget(share > least_bytes ? share : least_bytes);
}

bool limits_bounds_memory(int resource)
{
	return resource == RLIMIT_AS || resource == RLIMIT_DATA;
}
