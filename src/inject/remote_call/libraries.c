#include "inject/remote_call/libraries.h"

#include <link.h>

#include "abi/shim.h"
#include "base/process_memory.h"
#include "base/procfs.h"
#include "inject/remote_call/loader_locks.h"

#define LINK_MAPS_MAX 65536

static bool is_c_library(const struct mapped_module *file)
{
	static const char *const prefixes[] = { "libc.", "libdl.", "libpthread.", "librt." };
	const char *soname = binary_soname(file->binary);

	for (size_t index = 0; soname && index < G_N_ELEMENTS(prefixes); index++)
		if (g_str_has_prefix(soname, prefixes[index]))
			return true;
	/* musl's libc may have no soname. */
	return !soname && modules_function(file, "__libc_start_main");
}

static enum library_role role_of(const struct module_list *modules,
				 const struct mapped_module *file)
{
	if (!file->binary)
		return ROLE_GENERATED;
	if (is_c_library(file))
		return ROLE_C_LIBRARY;
	if (modules_function(file, "__tls_get_addr") && !modules_function(file, "read"))
		return ROLE_LOCKING;
	if (modules_function(file, SHIM_ATTACH))
		return ROLE_LOCKING;
	if (!modules_function(file, "malloc"))
		return ROLE_OTHER;
	/* A sanitizer also wraps the calls in which an idle thread blocks, such as read(). */
	return binary_is_program(file->binary) || file == modules->interpreter ||
			       modules_function(file, "read")
		       ? ROLE_MIXED
		       : ROLE_LOCKING;
}

static struct library *library_at(const struct libraries *libraries, guint index)
{
	return &g_array_index(libraries->all, struct library, index);
}

static struct span find_variable(const struct libraries *libraries, const char *name)
{
	for (guint index = 0; index < libraries->all->len; index++) {
		const struct library *library = library_at(libraries, index);
		struct symbol symbol;

		if (library->role == ROLE_LOCKING &&
		    binary_find_symbol(library->file->binary, SHT_DYNSYM, name, &symbol))
			return (struct span){ library->file->bias + symbol.address, symbol.size };
	}
	return (struct span){ 0 };
}

/* dlmopen() loads further copies of libc, which are not on the base namespace's link_map list. */
static bool is_in_base_namespace(const struct libraries *libraries,
				 const struct mapped_module *file)
{
	pid_t tid = procfs_live_thread(libraries->modules->pid);
	struct r_debug debug;

	if (!memory_read(tid, &debug, sizeof(debug), libraries->loader_debug))
		return true;

	struct link_map map = { .l_next = debug.r_map };

	for (int count = 0;
	     count < LINK_MAPS_MAX && memory_read(tid, &map, sizeof(map), (u64)map.l_next); count++)
		if (map.l_addr == file->bias)
			return true;
	return false;
}

/* From glibc 2.34, both are thread-local variables of libc, so their distance is fixed. */
static s64 dlerror_from_errno(const struct binary *binary)
{
	struct symbol state, number;

	return binary_find_symbol(binary, SHT_DYNSYM, "__libc_dlerror_result", &state) &&
			       binary_find_symbol(binary, SHT_DYNSYM, "errno", &number)
		       ? (s64)(state.address - number.address)
		       : 0;
}

static void find_functions(struct libraries *libraries)
{
	for (guint index = 0; index < libraries->all->len; index++) {
		const struct mapped_module *file = library_at(libraries, index)->file;

		if (library_at(libraries, index)->role != ROLE_C_LIBRARY ||
		    !is_in_base_namespace(libraries, file))
			continue;
		/*
		 * __dls3 is a stage of musl's dynamic loader, which is the same file as its libc.
		 */
		libraries->is_musl |= modules_function(file, "__dls3") != 0;
		libraries->dlopen = libraries->dlopen ?: modules_function(file, "dlopen");
		libraries->dlerror = libraries->dlerror ?: modules_function(file, "dlerror");
		libraries->errno_location =
			libraries->errno_location ?: modules_function(file, "__errno_location");
		libraries->dlerror_from_errno =
			libraries->dlerror_from_errno ?: dlerror_from_errno(file->binary);
		if (modules_function(file, "pthread_mutex_trylock"))
			libraries->loader_locks = (struct remote_locks){
				.try_lock = modules_function(file, "pthread_mutex_trylock"),
				.unlock = modules_function(file, "pthread_mutex_unlock")
			};
		if (!libraries->stub.place.size && modules_function(file, "__libc_start_main"))
			stub_place_in(&libraries->stub, file);
	}
}

/* If libc has no room for the stub, tries the executable, its loader and DT_NEEDED libraries. */
static void find_other_place(struct libraries *libraries)
{
	const struct mapped_module *program = NULL;

	for (guint index = 0; !program && index < libraries->all->len; index++) {
		const struct mapped_module *file = library_at(libraries, index)->file;

		if (file->binary && binary_is_program(file->binary) && !is_c_library(file))
			program = file;
	}
	for (guint index = 0; program && index < libraries->all->len; index++) {
		const struct mapped_module *file = library_at(libraries, index)->file;
		const char *soname = file->binary ? binary_soname(file->binary) : NULL;
		bool stays_loaded =
			file == program || (soname && (g_str_has_prefix(soname, "ld-linux") ||
						       binary_needs(program->binary, soname)));

		if (stays_loaded && is_in_base_namespace(libraries, file) &&
		    stub_place_in(&libraries->stub, file))
			return;
	}
}

static struct span find_destroy_function(const struct module_list *modules)
{
	const char *name = modules->runtime ? modules->runtime->type->destroy_function : NULL;
	struct symbol symbol;

	if (!name || !binary_find_symbol(modules->interpreter->binary, SHT_DYNSYM, name, &symbol))
		return (struct span){ 0 };
	return (struct span){ modules->interpreter->bias + symbol.address, symbol.size };
}

struct libraries *libraries_read(pid_t pid)
{
	struct module_list *modules = modules_read(pid);

	if (!modules)
		return NULL;

	struct libraries *libraries = g_new0(struct libraries, 1);

	libraries->modules = modules;
	libraries->all = g_array_new(false, false, sizeof(struct library));
	for (guint index = 0; index < modules->files->len; index++) {
		const struct mapped_module *file = modules_at(modules, index);

		g_array_append_vals(libraries->all,
				    &(struct library){ file, role_of(modules, file) }, 1);
	}
	libraries->loader_debug = find_variable(libraries, "_r_debug").address;
	libraries->destroy_function = find_destroy_function(modules);
	find_functions(libraries);
	/* Before glibc 2.34, a program without libpthread has neither threads nor real locks. */
	if (libraries->loader_locks.try_lock)
		libraries->loader_locks.mutexes = loader_locks_find(
			procfs_live_thread(pid), find_variable(libraries, "_rtld_global"));
	if (!libraries->stub.place.size)
		find_other_place(libraries);
	return libraries;
}

void libraries_free(struct libraries *libraries)
{
	if (!libraries)
		return;
	for (guint index = 0; index < libraries->all->len; index++)
		g_clear_pointer(&library_at(libraries, index)->code, code_free);
	g_array_unref(libraries->all);
	modules_free(libraries->modules);
	g_free(libraries);
}

struct library *libraries_find(const struct libraries *libraries, u64 address)
{
	for (guint index = 0; index < libraries->all->len; index++) {
		struct library *library = library_at(libraries, index);

		if (address - library->file->code.address < library->file->code.size)
			return library;
	}
	return NULL;
}
