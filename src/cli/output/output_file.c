#include "cli/output/output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio_ext.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file/atomic_file.h"
#include "base/file/handle.h"
#include "cli/options/messages.h"
#include "cli/output/output_stream.h"

static bool cannot_write(GError **error, const char *path)
{
	int code = errno;

	return set_failure(error, "cannot write %s: %s\n%s", path, g_strerror(code),
			   code == ENOSPC || code == EDQUOT
				   ? "Free some space, or give -o a path on another disk."
				   : "Give -o a file in a folder that exists and may be written.");
}

bool output_file_is_special(const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 && !S_ISREG(status.st_mode);
}

static bool resolve_output(struct safe_path *resolved, const char *path, const struct user *owner,
			   GError **error)
{
	bool found = safe_path_find(resolved, path, SAFE_PATH_REPLACE, owner);

	if (resolved->refusal)
		return set_failure(error, "cannot write %s: %s", path, resolved->refusal);
	if (found && resolved->handle >= 0 && S_ISDIR(resolved->status.st_mode)) {
		errno = EISDIR;
		found = false;
	}
	return found || cannot_write(error, path);
}

static bool is_special(const struct safe_path *resolved)
{
	return resolved->handle >= 0 && !S_ISREG(resolved->status.st_mode);
}

/* This and the next two return false, with errno, on failure. */
static bool begin_atomic_file(const struct safe_path *resolved, struct atomic_file *file)
{
	struct user_scope scope;

	*file = (struct atomic_file){ .fd = -1 };
	if (!user_enter(resolved->user, &scope))
		return false;
	*file = atomic_file_begin(resolved->path, DEFFILEMODE);
	user_leave(&scope);
	return file->fd >= 0;
}

/* Discards the file unless it `is_whole`. */
static bool end_atomic_file(const struct safe_path *resolved, struct atomic_file *file,
			    bool is_whole, const char *companion_ending)
{
	g_autofree char *companion = g_strconcat(resolved->path, companion_ending, NULL);
	struct user_scope scope;
	bool committed = user_enter(resolved->user, &scope) && is_whole && atomic_file_commit(file);

	if (committed && companion_ending)
		unlink(companion);
	atomic_file_end(file);
	user_leave(&scope);
	return committed;
}

static bool can_replace(const struct safe_path *resolved)
{
	struct atomic_file file;

	if (!begin_atomic_file(resolved, &file))
		return false;
	end_atomic_file(resolved, &file, false, NULL);
	return true;
}

bool output_file_check(const char *path, const struct user *owner, GError **error)
{
	g_auto(SafePath) resolved = SAFE_PATH_INIT;

	if (!resolve_output(&resolved, path, owner, error))
		return false;
	if (!resolved.user && access(path, W_OK) < 0 && errno != ENOENT)
		return cannot_write(error, path);
	return is_special(&resolved) || can_replace(&resolved) || cannot_write(error, path);
}

/* Writes the job to `fd`, and closes it. Returns false, with errno, on failure. */
static bool write_job(int fd, const struct user *new_owner, const struct output_job *job)
{
	FILE *file = output_stream_new(fd, job->cancel_fd);
	char buffer[1 << 16];

	if (!file)
		return false;
	/* Skip stdio's locks: one thread uses the stream, for up to millions of small writes. */
	__fsetlocking(file, FSETLOCKING_BYCALLER);
	setvbuf(file, buffer, _IOFBF, sizeof(buffer));
	/* Some file systems have no owners, which is no reason to lose a profile. */
	if (new_owner && fchown(fd, new_owner->uid, new_owner->gid) < 0)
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
	return write_job(dup(STDOUT_FILENO), NULL, job) || errno == EPIPE ||
	       cannot_write(error, "to stdout");
}

/* Whether to copy the old file's mode. Another user could plant a 0666 file for root to copy. */
static bool inherits_mode(const struct safe_path *resolved, const struct user *owner)
{
	uid_t uid = resolved->status.st_uid;

	return resolved->handle >= 0 && (geteuid() || !uid || (owner && uid == owner->uid) ||
					 uid == resolved->folder_status.st_uid);
}

/* A root-owned file, in a folder that only root may write, is not chowned to the sudo user. */
static bool stays_root_owned(const struct safe_path *resolved)
{
	return !resolved->user && resolved->handle >= 0 && !resolved->status.st_uid &&
	       !resolved->folder_status.st_uid && !(resolved->folder_status.st_mode & S_IWOTH);
}

bool output_file_write(const char *path, const struct output_job *job, GError **error)
{
	g_auto(SafePath) resolved = SAFE_PATH_INIT;
	struct atomic_file file;

	if (!resolve_output(&resolved, path, job->owner, error))
		return false;
	if (is_special(&resolved) && !job->kept)
		return write_job(output_stream_open(&resolved, job->cancel_fd), NULL, job) ||
		       cannot_write(error, path);
	errno = ESPIPE;
	if (is_special(&resolved) || !begin_atomic_file(&resolved, &file))
		return cannot_write(error, path);
	if (inherits_mode(&resolved, job->owner))
		fchmod(file.fd, resolved.status.st_mode & ACCESSPERMS);

	bool is_whole =
		write_job(dup(file.fd), stays_root_owned(&resolved) ? NULL : job->owner, job);
	int kept_fd =
		is_whole && job->kept ? fcntl(file.fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1) : -1;

	if (!end_atomic_file(&resolved, &file, is_whole && (!job->kept || kept_fd >= 0),
			     job->companion)) {
		handle_close(&kept_fd);
		return cannot_write(error, path);
	}
	if (job->kept) {
		*job->kept = (struct output_kept){ resolved, kept_fd };
		resolved = (struct safe_path)SAFE_PATH_INIT;
	}
	return true;
}

char *output_file_rescue(const char *ending, const struct output_job *job)
{
	g_autofree char *name = g_strconcat("transect-XXXXXX", ending, NULL);
	g_autofree char *pattern = g_build_filename(g_get_tmp_dir(), name, NULL);
	g_auto(SafePath) resolved = SAFE_PATH_INIT;
	struct user_scope scope;

	if (!safe_path_find(&resolved, pattern, SAFE_PATH_FOLDER, job->owner) ||
	    !user_enter(resolved.user, &scope))
		return NULL;

	int fd = g_mkstemp_full(resolved.path, O_WRONLY | O_CLOEXEC, S_IRUSR | S_IWUSR);

	user_leave(&scope);
	if (write_job(fd, job->owner, job))
		return g_build_filename(g_get_tmp_dir(), strrchr(resolved.path, '/'), NULL);
	if (fd >= 0 && user_enter(resolved.user, &scope)) {
		unlink(resolved.path);
		user_leave(&scope);
	}
	return NULL;
}
