#include "process/user.h"

#include <grp.h>
#include <pwd.h>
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

struct user *user_from_sudo(void)
{
	struct user found = { 0 };

	if (geteuid() != 0 || !id_from_environment("SUDO_UID", &found.uid) || found.uid == 0 ||
	    !id_from_environment("SUDO_GID", &found.gid))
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
