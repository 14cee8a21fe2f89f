#include "shim/base/status.h"

#include <fcntl.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define LINE_BYTES 48
#define READ_BYTES 512

static const char *value_of(const char *line, const char *name)
{
	return strncmp(line, name, strlen(name)) == 0 ? line + strlen(name) : NULL;
}

static u64 number_in(const char *text)
{
	u64 number = 0;

	for (text += strspn(text, " "); *text >= '0' && *text <= '9'; text++)
		number = number * 10 + (*text - '0');
	return number;
}

/* The kernel writes a newline as \n, and a backslash as two. */
static void unescape(const char *text, char name[COMM_BYTES])
{
	for (int at = 0; *text && at < COMM_BYTES - 1; text++, at++) {
		bool is_escaped = text[0] == '\\' && text[1];

		text += is_escaped;
		name[at] = (char)(is_escaped && *text == 'n' ? '\n' : *text);
	}
}

static void take_line(const char *line, struct status *status)
{
	const char *value;

	if ((value = value_of(line, "Name:\t")))
		unescape(value, status->name);
	else if ((value = value_of(line, "State:\t")))
		status->state = *value;
	else if ((value = value_of(line, "VmSize:\t")))
		status->address_bytes = number_in(value) << 10;
	else if ((value = value_of(line, "VmData:\t")))
		status->data_bytes = number_in(value) << 10;
	else if ((value = value_of(line, "Seccomp:\t")))
		status->seccomp_filters = number_in(value) != 0;
	else if ((value = value_of(line, "Seccomp_filters:\t")))
		status->seccomp_filters = number_in(value);
}

static int open_status(u32 pid)
{
	char buffer[] = "/proc/4294967295/status";
	char *path = strrchr(buffer, '/');

	for (u32 rest = pid; rest; rest /= 10)
		*--path = (char)('0' + rest % 10);
	path -= strlen("/proc/");
	memmove(path, buffer, strlen("/proc/"));
	return (int)syscall(SYS_openat, AT_FDCWD, pid ? path : "/proc/thread-self/status",
			    O_RDONLY | O_CLOEXEC);
}

bool status_read(u32 pid, struct status *status)
{
	char bytes[READ_BYTES], line[LINE_BYTES] = "";
	int fd = open_status(pid);
	size_t length = 0;
	long count;

	*status = (struct status){ 0 };
	if (fd < 0)
		return false;
	while ((count = syscall(SYS_read, fd, bytes, sizeof(bytes))) > 0) {
		for (long at = 0; at < count; at++) {
			if (bytes[at] == '\n') {
				line[length] = '\0';
				take_line(line, status);
				length = 0;
			} else if (length < sizeof(line) - 1) {
				line[length++] = bytes[at];
			}
		}
	}
	syscall(SYS_close, fd);
	return count == 0 && status->state;
}
