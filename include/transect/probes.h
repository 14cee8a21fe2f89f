/*
 * USDT probes with which a C or C++ program, such as an interpreter, reports its calls, lines,
 * garbage collections, objects and imports to `transect trace`. They are ordinary USDT probes, so
 * bpftrace and SystemTap see them too. There is nothing to link.
 *
 * While no tracer is attached, a probe costs one test of its semaphore, and its arguments are not
 * evaluated. NAME_ENABLED() makes the same test, for work that only the probe needs. With
 * TRANSECT_PROBES defined as 0, nothing at all is compiled in, and <sys/sdt.h> is not needed.
 *
 * Strings are NUL-terminated, and need stay valid only until the probe returns.
 *
 * SPDX-License-Identifier: MIT
 */
#ifndef TRANSECT_PROBES_H
#define TRANSECT_PROBES_H

#ifndef TRANSECT_PROBES
#define TRANSECT_PROBES 1
#endif

/* transect traces only this provider. Under another name, the probes serve other tools only. */
#ifndef TRANSECT_PROVIDER
#define TRANSECT_PROVIDER transect
#endif

/*
 * A function is identified by the file, name and line of its entry probe. A return ends the
 * innermost call with that file and name, and any calls inside it that have not returned.
 */
#define TRANSECT_FUNCTION_ENTRY(file, name, line) TRANSECT_PLACE_(function__entry, file, name, line)
#define TRANSECT_FUNCTION_RETURN(file, name, line)                                                 \
	TRANSECT_PLACE_(function__return, file, name, line)
#define TRANSECT_LINE(file, name, number) TRANSECT_PLACE_(line, file, name, number)

#define TRANSECT_GC_START(generation) TRANSECT_FIRE_(gc__start, 1, (int)(generation))
#define TRANSECT_GC_DONE(collected) TRANSECT_FIRE_(gc__done, 1, (long)(collected))

/* An object is counted as created, or as freed, at the _DONE probe of each pair. */
#define TRANSECT_INSTANCE_NEW_START(type, module) TRANSECT_TYPE_(instance__new__start, type, module)
#define TRANSECT_INSTANCE_NEW_DONE(type, module) TRANSECT_TYPE_(instance__new__done, type, module)
#define TRANSECT_INSTANCE_DELETE_START(type, module)                                               \
	TRANSECT_TYPE_(instance__delete__start, type, module)
#define TRANSECT_INSTANCE_DELETE_DONE(type, module)                                                \
	TRANSECT_TYPE_(instance__delete__done, type, module)

#define TRANSECT_IMPORT_START(module)                                                              \
	TRANSECT_FIRE_(import__find__load__start, 1, TRANSECT_TEXT_(module))
#define TRANSECT_IMPORT_DONE(module, found)                                                        \
	TRANSECT_FIRE_(import__find__load__done, 2, TRANSECT_TEXT_(module), (int)(found))

#define TRANSECT_FUNCTION_ENTRY_ENABLED() TRANSECT_ENABLED_(function__entry)
#define TRANSECT_FUNCTION_RETURN_ENABLED() TRANSECT_ENABLED_(function__return)
#define TRANSECT_LINE_ENABLED() TRANSECT_ENABLED_(line)
#define TRANSECT_GC_START_ENABLED() TRANSECT_ENABLED_(gc__start)
#define TRANSECT_GC_DONE_ENABLED() TRANSECT_ENABLED_(gc__done)
#define TRANSECT_INSTANCE_NEW_START_ENABLED() TRANSECT_ENABLED_(instance__new__start)
#define TRANSECT_INSTANCE_NEW_DONE_ENABLED() TRANSECT_ENABLED_(instance__new__done)
#define TRANSECT_INSTANCE_DELETE_START_ENABLED() TRANSECT_ENABLED_(instance__delete__start)
#define TRANSECT_INSTANCE_DELETE_DONE_ENABLED() TRANSECT_ENABLED_(instance__delete__done)
#define TRANSECT_IMPORT_START_ENABLED() TRANSECT_ENABLED_(import__find__load__start)
#define TRANSECT_IMPORT_DONE_ENABLED() TRANSECT_ENABLED_(import__find__load__done)

/* Names that end in an underscore are private. */

#define TRANSECT_PLACE_(probe, file, name, number)                                                 \
	TRANSECT_FIRE_(probe, 3, TRANSECT_TEXT_(file), TRANSECT_TEXT_(name), (int)(number))
#define TRANSECT_TYPE_(probe, type, module)                                                        \
	TRANSECT_FIRE_(probe, 2, TRANSECT_TEXT_(type), TRANSECT_TEXT_(module))

#if TRANSECT_PROBES

#if defined(_SYS_SDT_H) && !defined(_SDT_HAS_SEMAPHORES)
#error "include <transect/probes.h> before <sys/sdt.h>, since its probes need semaphores"
#endif
#ifndef _SDT_HAS_SEMAPHORES
#define _SDT_HAS_SEMAPHORES 1
#endif
/* Not every tracer can read an argument from memory. */
#ifndef STAP_SDT_ARG_CONSTRAINT
#define STAP_SDT_ARG_CONSTRAINT r
#endif
#include <sys/sdt.h>

/* BPF cannot take a page fault, so fault the string's page in first. */
static __inline__ const char *transect_touch_(const char *text)
{
	if (text)
		(void)*(const volatile char *)text;
	return text;
}

#define TRANSECT_TEXT_(text) transect_touch_(text)
#define TRANSECT_JOIN_(provider, probe) provider##_##probe##_semaphore
#define TRANSECT_SEMAPHORE_(provider, probe) TRANSECT_JOIN_(provider, probe)
#define TRANSECT_ENABLED_(probe)                                                                   \
	__builtin_expect(TRANSECT_SEMAPHORE_(TRANSECT_PROVIDER, probe) != 0, 0)
#define TRANSECT_FIRE_(probe, count, ...)                                                          \
	do {                                                                                       \
		if (TRANSECT_ENABLED_(probe))                                                      \
			STAP_PROBE##count(TRANSECT_PROVIDER, probe, __VA_ARGS__);                  \
	} while (0)
/* Weak, so that any number of files may include this. */
#define TRANSECT_DEFINE_(probe)                                                                    \
	__attribute__((weak, used, visibility("hidden"),                                           \
		       section(".probes"))) volatile unsigned short                                \
	TRANSECT_SEMAPHORE_(TRANSECT_PROVIDER, probe)

TRANSECT_DEFINE_(function__entry);
TRANSECT_DEFINE_(function__return);
TRANSECT_DEFINE_(line);
TRANSECT_DEFINE_(gc__start);
TRANSECT_DEFINE_(gc__done);
TRANSECT_DEFINE_(instance__new__start);
TRANSECT_DEFINE_(instance__new__done);
TRANSECT_DEFINE_(instance__delete__start);
TRANSECT_DEFINE_(instance__delete__done);
TRANSECT_DEFINE_(import__find__load__start);
TRANSECT_DEFINE_(import__find__load__done);

#else

/* The arguments still count as used, and are still checked. */
#define TRANSECT_USE1_(a) (void)sizeof(a)
#define TRANSECT_USE2_(a, b) TRANSECT_USE1_(a), TRANSECT_USE1_(b)
#define TRANSECT_USE3_(a, b, c) TRANSECT_USE2_(a, b), TRANSECT_USE1_(c)
#define TRANSECT_TEXT_(text) (const char *)(text)
#define TRANSECT_ENABLED_(probe) 0
#define TRANSECT_FIRE_(probe, count, ...) ((void)(TRANSECT_USE##count##_(__VA_ARGS__)))

#endif
#endif
