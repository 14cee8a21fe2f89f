#include "process/modules.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/file/mapping.h"
#include "process/runtimes.h"

static void clear_file(void *pointer)
{
	struct mapped_module *file = pointer;

	g_free(file->path);
	g_free(file->runtime);
	binary_free(file->binary);
	if (file->fd >= 0)
		close(file->fd);
}

static struct module_list *modules_new(pid_t pid)
{
	struct module_list modules = { pid,
				       g_array_new(false, false, sizeof(struct mapped_module)) };

	g_array_set_clear_func(modules.files, clear_file);
	return g_memdup2(&modules, sizeof(modules));
}

static void add_mapping(const struct mapping *mapping, void *pointer)
{
	struct module_list *modules = pointer;
	struct mapped_module file = { { mapping->start, mapping->end - mapping->start },
				      .path = g_strdup(mapping->path),
				      .fd = mapping->inode ? mapping_open(modules->pid, mapping)
							   : -1 };
	u64 address;

	file.binary = file.fd >= 0 ? binary_open(file.fd) : NULL;
	if (file.binary &&
	    binary_code_address(file.binary, mapping->offset, file.code.size, &address))
		file.bias = mapping->start - address;
	/* Anonymous code may be a JIT's. [vdso] and [vsyscall] are of no use here. */
	if (file.binary || (!mapping->inode && !g_str_has_prefix(mapping->path, "[v")))
		g_array_append_val(modules->files, file);
	else
		clear_file(&file);
}

static void find_interpreter(struct module_list *modules)
{
	g_autoptr(GArray) candidates = g_array_new(false, false, sizeof(struct loaded_runtime));
	struct loaded_runtime chosen[RUNTIMES_PER_PROCESS] = { 0 };
	struct loaded_binary program = { 0 };

	for (guint index = 0; index < modules->files->len; index++) {
		struct mapped_module *file =
			&g_array_index(modules->files, struct mapped_module, index);
		g_autoptr(GError) refusal = NULL;

		if (!file->binary)
			continue;
		if (!program.binary && binary_is_program(file->binary))
			program = (struct loaded_binary){ file->binary, file->bias };
		file->runtime = runtime_recognise(file->binary, &refusal);
		if (file->runtime)
			g_array_append_vals(candidates,
					    &(struct loaded_runtime){ file->runtime, file->bias },
					    1);
		/* The rest of the message is about sampling. */
		if (refusal && !modules->refusal)
			modules->refusal = g_strndup(
				refusal->message, runtime_refusal_cause_length(refusal->message));
	}
	runtimes_choose(candidates, &program, chosen);
	modules->process = chosen[0].process;
	for (guint index = 0; chosen[0].runtime && index < modules->files->len; index++)
		if (modules_at(modules, index)->runtime == chosen[0].runtime)
			modules->interpreter = modules_at(modules, index);
	modules->runtime = modules->interpreter ? modules->interpreter->runtime : NULL;
}

struct module_list *modules_read(pid_t pid)
{
	struct module_list *modules = modules_new(pid);

	if (mapping_list(pid, add_mapping, modules)) {
		find_interpreter(modules);
		return modules;
	}

	int code = errno;

	modules_free(modules);
	errno = code;
	return NULL;
}

struct module_list *modules_of_file(pid_t pid, int fd)
{
	struct module_list *modules = modules_new(pid);

	g_array_append_vals(modules->files,
			    &(struct mapped_module){ .fd = fd, .binary = binary_open(fd) }, 1);
	return modules;
}

void modules_free(struct module_list *modules)
{
	g_free(modules->refusal);
	g_array_unref(modules->files);
	g_free(modules);
}

u64 modules_function(const struct mapped_module *file, const char *name)
{
	struct symbol symbol;

	if (!file->binary || !binary_find_symbol(file->binary, SHT_DYNSYM, name, &symbol))
		return 0;

	u64 address = file->bias + symbol.address;

	return address - file->code.address < file->code.size ? address : 0;
}
