#include "base/process_memory.h"

#include <errno.h>
#include <string.h>

#include "base/capabilities.h"
#include "base/privilege.h"

static bool read_directly(pid_t tid, void *to, size_t size, uint64_t address)
{
	struct iovec local = { to, size }, remote = { (void *)address, size };

	errno = EFAULT;
	return process_vm_readv(tid, &local, 1, &remote, 1, 0) == (ssize_t)size;
}

/* File capabilities let us read the caller's own processes even where Yama forbids it. */
static bool read_despite_yama(pid_t tid, void *to, size_t size, uint64_t address)
{
	struct capabilities sets;

	if (!privilege_may_observe(tid) || !capabilities_get(&sets) ||
	    !capabilities_use(sets.effective | CAPABILITY_BIT(CAP_SYS_PTRACE)))
		return false;

	bool is_whole = read_directly(tid, to, size, address);

	if (!capabilities_set(&sets))
		g_error("cannot lower CAP_SYS_PTRACE again");
	/* The process may have executed a set-id program since the first check. */
	if (privilege_may_observe(tid))
		return is_whole;
	memset(to, 0, size);
	return false;
}

bool memory_read(pid_t tid, void *to, size_t size, uint64_t address)
{
	if (read_directly(tid, to, size, address))
		return true;
	if (errno != EPERM || !privilege_is_confined())
		return false;
	return read_despite_yama(tid, to, size, address);
}
