/*
 * The sanitizers' options. They are compiled in, since a launched command would inherit variables
 * such as ASAN_OPTIONS.
 */
#include <limits.h>
#include <sanitizer/common_interface_defs.h>
#include <sanitizer/lsan_interface.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <glib.h>

/* It would inherit a lowered limit on core dumps too. */
#define COMMON "disable_coredump=0:abort_on_error=1:"
#define UBSAN COMMON "print_stacktrace=1"

const char *__asan_default_options(void);
const char *__ubsan_default_options(void);
const char *__tsan_default_options(void);

const char *__asan_default_options(void)
{
	return COMMON "detect_stack_use_after_return=1";
}

/* UBSan reads these at its first report, and then sets the path again. */
static char ubsan_options[PATH_MAX] = UBSAN;

const char *__ubsan_default_options(void)
{
	return ubsan_options;
}

const char *__tsan_default_options(void)
{
	return COMMON "atexit_sleep_ms=0:history_size=4";
}

/* LeakSanitizer stops our threads with ptrace, and takes a refusal for a fatal error. */
int __lsan_is_turned_off(void)
{
	g_autofree char *status = NULL;

	return !g_file_get_contents("/proc/self/status", &status, NULL, NULL) ||
	       !strstr(status, "\nTracerPid:\t0\n") || (geteuid() && prctl(PR_GET_DUMPABLE) != 1);
}

/* The same as log_path. Without the variable, reports go to standard error. */
__attribute__((constructor)) static void choose_report_path(void)
{
	const char *path = getenv("TRANSECT_TEST_REPORTS");

	if (!path)
		return;
	__sanitizer_set_report_path(path);
	g_snprintf(ubsan_options, sizeof(ubsan_options), UBSAN ":log_path='%s'", path);
}
