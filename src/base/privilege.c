#include "base/privilege.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/capabilities.h"
#include "base/procfs.h"

/* None of these overrides file permissions or the ptrace access checks. */
#define KEPT_EFFECTIVE                                                                             \
	(CAPABILITY_BIT(CAP_BPF) | CAPABILITY_BIT(CAP_PERFMON) | CAPABILITY_BIT(CAP_SYS_ADMIN) |   \
	 CAPABILITY_BIT(CAP_SYSLOG) | CAPABILITY_BIT(CAP_SYS_NICE) |                               \
	 CAPABILITY_BIT(CAP_IPC_LOCK) | CAPABILITY_BIT(CAP_CHECKPOINT_RESTORE))
/* memory_read() raises CAP_SYS_PTRACE for one call at a time. */
#define KEPT_PERMITTED (KEPT_EFFECTIVE | CAPABILITY_BIT(CAP_SYS_PTRACE))

static bool is_confined;
static GPtrArray *hidden_variables; /* "NAME=VALUE" */
static bool has_added_cache_variable;

static uint64_t ambient_set(void)
{
	uint64_t set = 0;

	for (int number = 0; number < 64; number++)
		if (prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_IS_SET, number, 0, 0) == 1)
			set |= CAPABILITY_BIT(number);
	return set;
}

/* The two LD_ variables are only passed on: the dynamic loader has already ignored them. */
static bool is_harmless(const char *name)
{
	static const char *const patterns[] = {
		"PATH",
		"PWD",
		"TERM",
		"COLUMNS",
		"LINES",
		"NO_COLOR",
		"LANG",
		"LC_*",
		"TRANSECT_*",
		"DEBUGINFOD_*",
		"*_proxy",
		"*_PROXY",
		"XDG_CACHE_HOME",
		"ASAN_OPTIONS",
		"TMPDIR",
		"LD_PRELOAD",
		"LD_LIBRARY_PATH",
	};

	for (size_t index = 0; index < G_N_ELEMENTS(patterns); index++)
		if (g_pattern_match_simple(patterns[index], name))
			return true;
	return false;
}

/*
 * Removes all but harmless variables from the environment, because libraries load modules,
 * configuration and terminfo files from paths that it names, HOME included. The rest is saved for a
 * launched command. Under AT_SECURE the dynamic loader has already removed some variables from
 * `environ`, so they are read from the initial stack, where they follow the arguments.
 */
static void hide_environment(const char *last_argument)
{
	const char *cache = g_get_user_cache_dir(), *end = (const char *)getauxval(AT_EXECFN);

	has_added_cache_variable = !g_getenv("XDG_CACHE_HOME");
	hidden_variables = g_ptr_array_new();
	clearenv();
	for (char *variable = strchr(last_argument, '\0') + 1; variable < end;
	     variable += strlen(variable) + 1) {
		g_autofree char *name = g_strndup(variable, strcspn(variable, "="));

		if (strchr(variable, '=') && is_harmless(name))
			putenv(variable);
		else if (strchr(variable, '='))
			g_ptr_array_add(hidden_variables, variable);
	}
	g_setenv("XDG_CACHE_HOME", cache, false);
}

bool privilege_init(const char *last_argument, GError **error)
{
	struct capabilities sets;

	if (!getuid() || !getauxval(AT_SECURE))
		return true;
	if (geteuid() != getuid() || getegid() != getgid()) {
		g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_PERM,
			    "this program is set-id, which would give its rights to any caller\n"
			    "Remove the bit (chmod ug-s), and use sudo or file capabilities.");
		return false;
	}

	bool is_known = capabilities_get(&sets);

	/* An LSM's domain transition also sets AT_SECURE. */
	if (is_known && !(sets.permitted & ~ambient_set()))
		return true;
	is_confined = true;
	sets.effective &= KEPT_EFFECTIVE;
	sets.permitted &= KEPT_PERMITTED;
	if (!is_known || !capabilities_set(&sets)) {
		g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_PERM,
			    "cannot limit the file capabilities: %s\n"
			    "Allow capget and capset in any seccomp filter, or use sudo.",
			    g_strerror(errno));
		return false;
	}
	hide_environment(last_argument);
	return true;
}

bool privilege_is_confined(void)
{
	return is_confined;
}

void privilege_drop(void)
{
	struct capabilities sets;

	if (!is_confined)
		return;
	if (!capabilities_get(&sets))
		abort();
	if (!capabilities_set(&(struct capabilities){ .inheritable = sets.inheritable }))
		abort();
}

void privilege_drop_in_child(void)
{
	if (!is_confined)
		return;
	privilege_drop();
	if (has_added_cache_variable)
		g_unsetenv("XDG_CACHE_HOME");
	for (guint index = 0; index < hidden_variables->len; index++)
		putenv(hidden_variables->pdata[index]);
	prctl(PR_SET_DUMPABLE, 1);
}

/* On recent kernels CAP_PERFMON grants access to any /proc/PID/maps, so check without it. */
bool privilege_may_observe(pid_t pid)
{
	struct capabilities sets;

	if (!is_confined)
		return true;

	g_autofree char *path = g_strdup_printf("/proc/%d/root", procfs_live_thread(pid));

	if (!capabilities_get(&sets) || !capabilities_use(0))
		return false;

	int code = stat(path, &(struct stat){ 0 }) == 0 ? 0 : errno;

	capabilities_set(&sets);
	errno = code == ENOENT ? ESRCH : code;
	return !code;
}

bool privilege_check_observe(pid_t pid, GError **error)
{
	if (privilege_may_observe(pid))
		return true;
	if (errno == ESRCH)
		g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_NOENT, "process %d has exited", pid);
	else
		g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_PERM,
			    "file capabilities reach only your own processes, and process %d is "
			    "another user's, privileged or not dumpable\nRun transect with sudo.",
			    pid);
	return false;
}

/* process_vm_readv() does the PTRACE_MODE_ATTACH check before it validates the address. */
static void *try_attach_checks(void *tid)
{
	char byte;
	struct iovec local = { &byte, 1 }, remote = { NULL, 1 };

	/* That check also looks at the permitted set. */
	privilege_drop();
	return GINT_TO_POINTER(process_vm_readv(GPOINTER_TO_INT(tid), &local, 1, &remote, 1, 0) ==
				       1 ||
			       errno == EFAULT);
}

bool privilege_check_ptrace(pid_t pid, GError **error)
{
	if (!is_confined)
		return true;
	if (!privilege_check_observe(pid, error))
		return false;
	if (g_thread_join(g_thread_new("ptrace-check", try_attach_checks,
				       GINT_TO_POINTER(procfs_live_thread(pid)))))
		return true;
	g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_PERM,
		    "you may not ptrace process %d, and file capabilities do not change that\n"
		    "Launch it with transect, use sudo, or set kernel.yama.ptrace_scope to 0.",
		    pid);
	return false;
}
