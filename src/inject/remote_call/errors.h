/* The errors of injection. Each message follows "cannot inject into process N: ". */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Injection cannot be shown to be safe. The message is the cause; the caller adds the remedy. */
#define INJECT_UNSAFE G_FILE_ERROR_PERM

/* The obstacle is temporary, so another attempt may succeed. */
#define INJECT_TRY_AGAIN G_FILE_ERROR_AGAIN

/* The process's interpreter has not started yet, so a later attempt would find more. */
#define INJECT_TOO_EARLY G_FILE_ERROR_NXIO

/* Each of these macros sets `error`, and evaluates to false. */
#define inject_refuse(error, ...) inject_error(error, INJECT_UNSAFE, __VA_ARGS__)
/* Any other failure. The message includes its own remedy. */
#define inject_fail(error, ...) inject_error(error, G_FILE_ERROR_FAILED, __VA_ARGS__)

#define inject_error(error, code, ...)                                                             \
	({                                                                                         \
		g_set_error(error, G_FILE_ERROR, code, __VA_ARGS__);                               \
		false;                                                                             \
	})

#define INJECT_EXITED "it has exited\nCheck the process id, or launch the program with transect."
