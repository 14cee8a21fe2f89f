#include "cli/output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio_ext.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/output_stream.h"

static bool cannot_write(GError **error, const char *path)
{
	int code = errno;

	g_set_error(error, G_FILE_ERROR, g_file_error_from_errno(code), "cannot write %s: %s\n%s",
		    path, g_strerror(code),
		    code == ENOSPC || code == EDQUOT
			    ? "Free some space, or give -o a path on another disk."
			    : "Give -o a file in a folder that exists and may be written.");
	return false;
}

bool output_file_is_special(const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 && !S_ISREG(status.st_mode);
}

/* Where the file really is, so that a link to it stays a link. */
static char *destination_of(const char *path)
{
	/* stat() obeys the kernel's protection against links planted in shared folders. */
	char *real = g_file_test(path, G_FILE_TEST_EXISTS) ? realpath(path, NULL) : NULL;

	return real ?: g_strdup(path);
}

static int create_beside(const char *destination, char **temporary)
{
	g_autofree char *folder = g_path_get_dirname(destination);

	*temporary = g_build_filename(folder, ".transect-XXXXXX", NULL);
	return g_mkstemp_full(*temporary, O_WRONLY | O_CLOEXEC, 0666);
}

/* Where it can, this leaves `temporary` NULL and the file nameless, so that our death leaves none.
 */
static int create_unseen(const char *destination, char **temporary)
{
	g_autofree char *folder = g_path_get_dirname(destination);
	int fd = open(folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);

	return fd >= 0 ? fd : create_beside(destination, temporary);
}

static bool give_name(int fd, const char *destination, char **temporary)
{
	g_autofree char *folder = g_path_get_dirname(destination);
	g_autofree char *self = g_strdup_printf("/proc/self/fd/%d", fd);
	g_autofree char *name = g_strdup_printf("%s/.transect-%08x", folder, g_random_int());

	if (!*temporary && linkat(AT_FDCWD, self, AT_FDCWD, name, AT_SYMLINK_FOLLOW) == 0)
		*temporary = g_steal_pointer(&name);
	return *temporary;
}

bool output_file_check(const char *path, GError **error)
{
	g_autofree char *destination = destination_of(path);
	g_autofree char *temporary = NULL;

	if (g_file_test(path, G_FILE_TEST_IS_DIR)) {
		errno = EISDIR;
		return cannot_write(error, path);
	}
	if (access(path, W_OK) < 0 && errno != ENOENT)
		return cannot_write(error, path);
	if (output_file_is_special(path))
		return true;

	int fd = create_beside(destination, &temporary);

	if (fd < 0)
		return cannot_write(error, path);
	close(fd);
	unlink(temporary);
	return true;
}

/* Takes `fd`. Returns false, with errno, on failure. */
static bool fill(int fd, bool is_ours, const struct output_job *job)
{
	FILE *file = output_stream_new(fd, job->cancel_fd);
	char buffer[1 << 16];

	if (!file)
		return false;
	/* Only we use it, and large outputs are millions of small writes. */
	__fsetlocking(file, FSETLOCKING_BYCALLER);
	setvbuf(file, buffer, _IOFBF, sizeof(buffer));
	/* Some file systems have no owners, which is no reason to lose a profile. */
	if (is_ours && job->owner && fchown(fd, job->owner->uid, job->owner->gid) < 0)
		errno = 0;
	job->write(file, job->context);

	bool written = fflush(file) == 0 && !ferror(file);
	int code = errno;

	if (fclose(file) != 0)
		return false;
	errno = code;
	return written;
}

bool output_file_write_stdout(const struct output_job *job, GError **error)
{
	return fill(dup(STDOUT_FILENO), false, job) || errno == EPIPE ||
	       cannot_write(error, "to stdout");
}

bool output_file_write(const char *path, const struct output_job *job, GError **error)
{
	if (output_file_is_special(path))
		return fill(output_stream_open(path, job->cancel_fd), false, job) ||
		       cannot_write(error, path);

	g_autofree char *destination = destination_of(path);
	g_autofree char *temporary = NULL;
	g_autofree char *companion = g_strconcat(destination, job->companion, NULL);
	int fd = create_unseen(destination, &temporary);
	struct stat old;

	if (fd < 0)
		return cannot_write(error, path);
	if (stat(destination, &old) == 0)
		fchmod(fd, old.st_mode & ACCESSPERMS);

	bool written = fill(dup(fd), true, job) && give_name(fd, destination, &temporary) &&
		       rename(temporary, destination) == 0;

	if (!written)
		cannot_write(error, path);
	if (!written && temporary)
		unlink(temporary);
	if (written && job->companion)
		unlink(companion);
	close(fd);
	return written;
}

char *output_file_rescue(const char *ending, const struct output_job *job)
{
	g_autofree char *pattern = g_strconcat("transect-XXXXXX", ending, NULL);
	g_autofree char *path = NULL;

	if (fill(g_file_open_tmp(pattern, &path, NULL), true, job))
		return g_steal_pointer(&path);
	if (path)
		unlink(path);
	return NULL;
}
