#include "base/user.h"

#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool id_from_environment(const char *name, unsigned int *id)
{
	const char *text = g_getenv(name);
	guint64 value;

	if (!text || !g_ascii_string_to_unsigned(text, 10, 0, G_MAXUINT32 - 1, &value, NULL))
		return false;
	*id = value;
	return true;
}

static bool ids_from_environment(struct user *user)
{
	if (!id_from_environment("SUDO_UID", &user->uid))
		return false;
	if (!user->uid || id_from_environment("SUDO_GID", &user->gid))
		return true;

	const struct passwd *entry = getpwuid(user->uid);

	if (entry)
		user->gid = entry->pw_gid;
	return entry;
}

bool user_check_sudo(GError **error)
{
	const char *text = g_getenv("SUDO_UID");

	if (geteuid() != 0 || !text || !*text || ids_from_environment(&(struct user){ 0 }))
		return true;
	g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_INVAL,
		    "SUDO_UID and SUDO_GID do not name the user who ran sudo\n"
		    "Keep both as sudo sets them, or unset SUDO_UID to act as root.");
	return false;
}

struct user *user_from_sudo(void)
{
	struct user found = { 0 };

	if (geteuid() != 0 || !ids_from_environment(&found) || found.uid == 0)
		return NULL;

	const struct passwd *entry = getpwuid(found.uid);

	if (entry) {
		found.name = g_strdup(entry->pw_name);
		found.home = g_strdup(entry->pw_dir);
		found.shell = g_strdup(entry->pw_shell);
		while (getgrouplist(found.name, found.gid, found.groups, &found.group_count) < 0)
			found.groups = g_renew(gid_t, found.groups, found.group_count);
	}
	return g_memdup2(&found, sizeof(found));
}

void user_free(struct user *user)
{
	if (!user)
		return;
	g_free(user->groups);
	g_free(user->name);
	g_free(user->home);
	g_free(user->shell);
	g_free(user);
}

bool user_become(const struct user *user)
{
	static const char *const sudo_variables[] = { "SUDO_UID",  "SUDO_GID",	   "SUDO_USER",
						      "SUDO_HOME", "SUDO_COMMAND", "MAIL" };

	if (setgroups(user->group_count, user->groups) || setgid(user->gid) || setuid(user->uid))
		return false;
	for (size_t index = 0; index < G_N_ELEMENTS(sudo_variables); index++)
		g_unsetenv(sudo_variables[index]);
	if (user->name) {
		g_setenv("USER", user->name, true);
		g_setenv("LOGNAME", user->name, true);
		g_setenv("HOME", user->home, true);
		g_setenv("SHELL", user->shell, true);
	}
	return true;
}

/* Changes the calling thread only. libc's setgroups() would change all threads. */
static bool set_file_ids(uid_t uid, gid_t gid, int group_count, const gid_t *groups)
{
	bool has_groups = syscall(SYS_setgroups, group_count, groups) == 0;

	setfsgid(gid);
	setfsuid(uid);
	/* setfsuid() and setfsgid() report no errors, but return the current id. */
	return has_groups && (uid_t)setfsuid(-1) == uid && (gid_t)setfsgid(-1) == gid;
}

bool user_enter(const struct user *user, struct user_scope *scope)
{
	*scope = (struct user_scope){ 0 };
	if (!user)
		return true;
	if (!capabilities_get(&scope->capabilities))
		return false;
	scope->is_entered = true;
	scope->groups = g_new(gid_t, getgroups(0, NULL));
	scope->group_count = getgroups(getgroups(0, NULL), scope->groups);
	/* The kernel resets both of these whenever a credential changes. */
	scope->dumpable = prctl(PR_GET_DUMPABLE);
	prctl(PR_GET_PDEATHSIG, &scope->death_signal);
	if (set_file_ids(user->uid, user->gid, user->group_count, user->groups) &&
	    capabilities_use(0))
		return true;
	user_leave(scope);
	errno = EPERM;
	return false;
}

void user_leave(struct user_scope *scope)
{
	int code = errno;

	if (!scope->is_entered)
		return;
	capabilities_set(&scope->capabilities);
	set_file_ids(geteuid(), getegid(), scope->group_count, scope->groups);
	/* Returning to fsuid 0 raises the file system capabilities, even if they were off. */
	capabilities_set(&scope->capabilities);
	prctl(PR_SET_DUMPABLE, scope->dumpable);
	prctl(PR_SET_PDEATHSIG, scope->death_signal);
	g_free(scope->groups);
	*scope = (struct user_scope){ 0 };
	errno = code;
}
