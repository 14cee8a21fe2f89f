#include "process/modules.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/file/mapping.h"

static void clear_file(void *pointer)
{
	struct mapped_module *file = pointer;

	g_free(file->path);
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
	/* Of the rest, only what a JIT has made is of interest. */
	if (file.binary || (!mapping->inode && !g_str_has_prefix(mapping->path, "[v")))
		g_array_append_val(modules->files, file);
	else
		clear_file(&file);
}

static void find_interpreter(struct module_list *modules)
{
	struct loaded_binary program = { 0 };

	for (guint index = 0; index < modules->files->len; index++) {
		const struct mapped_module *file = modules_at(modules, index);
		g_autoptr(GError) refusal = NULL;

		if (file->binary && !program.binary && binary_is_program(file->binary))
			program = (struct loaded_binary){ file->binary, file->bias };
		if (!file->binary || modules->runtime)
			continue;
		modules->runtime = runtime_recognise(file->binary, &refusal);
		modules->interpreter = modules->runtime ? file : NULL;
		/* Without what that means for sampling. */
		if (refusal && !modules->refusal)
			modules->refusal =
				g_strndup(refusal->message, strcspn(refusal->message, ","));
	}
	if (modules->runtime)
		modules->process =
			runtime_describe(modules->runtime, modules->interpreter->bias, &program);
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
	g_free(modules->runtime);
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
