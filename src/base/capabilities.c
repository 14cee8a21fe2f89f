#include "base/capabilities.h"

#include <sys/syscall.h>
#include <unistd.h>

bool capabilities_get(struct capabilities *sets)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct words[_LINUX_CAPABILITY_U32S_3] = { 0 };
	bool known = syscall(SYS_capget, &header, words) == 0;

	*sets = (struct capabilities){
		.effective = (uint64_t)words[1].effective << 32 | words[0].effective,
		.permitted = (uint64_t)words[1].permitted << 32 | words[0].permitted,
		.inheritable = (uint64_t)words[1].inheritable << 32 | words[0].inheritable,
	};
	return known;
}

bool capabilities_set(const struct capabilities *sets)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct words[_LINUX_CAPABILITY_U32S_3];

	for (int index = 0; index < _LINUX_CAPABILITY_U32S_3; index++)
		words[index] = (struct __user_cap_data_struct){
			.effective = sets->effective >> 32 * index,
			.permitted = sets->permitted >> 32 * index,
			.inheritable = sets->inheritable >> 32 * index,
		};
	return syscall(SYS_capset, &header, words) == 0;
}

bool capabilities_use(uint64_t mask)
{
	struct capabilities sets;

	if (!capabilities_get(&sets))
		return false;
	sets.effective = sets.permitted & mask;
	return capabilities_set(&sets);
}
