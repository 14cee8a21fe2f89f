#include "inject/survey.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "process/mapping.h"

static void clear_file(void *pointer)
{
	struct surveyed_file *file = pointer;

	g_free(file->path);
	binary_free(file->binary);
	if (file->fd >= 0)
		close(file->fd);
}

static struct survey *survey_new(pid_t pid)
{
	struct survey survey = { pid, g_array_new(false, false, sizeof(struct surveyed_file)) };

	g_array_set_clear_func(survey.files, clear_file);
	return g_memdup2(&survey, sizeof(survey));
}

static void add_mapping(const struct mapping *mapping, void *pointer)
{
	struct survey *survey = pointer;
	struct surveyed_file file = { { mapping->start, mapping->end - mapping->start },
				      .path = g_strdup(mapping->path),
				      .fd = mapping->inode ? mapping_open(survey->pid, mapping)
							   : -1 };
	u64 address;

	file.binary = file.fd >= 0 ? binary_open(file.fd) : NULL;
	if (file.binary &&
	    binary_code_address(file.binary, mapping->offset, file.code.size, &address))
		file.bias = mapping->start - address;
	/* Of the rest, only what a JIT has made is of interest. */
	if (file.binary || (!mapping->inode && !g_str_has_prefix(mapping->path, "[v")))
		g_array_append_val(survey->files, file);
	else
		clear_file(&file);
}

static void find_interpreter(struct survey *survey)
{
	struct loaded_binary program = { 0 };

	for (guint index = 0; index < survey->files->len; index++) {
		const struct surveyed_file *file = survey_at(survey, index);
		g_autoptr(GError) refusal = NULL;

		if (file->binary && !program.binary && binary_is_program(file->binary))
			program = (struct loaded_binary){ file->binary, file->bias };
		if (!file->binary || survey->runtime)
			continue;
		survey->runtime = runtime_recognise(file->binary, &refusal);
		survey->interpreter = survey->runtime ? file : NULL;
		/* Without what that means for sampling. */
		if (refusal && !survey->refusal)
			survey->refusal =
				g_strndup(refusal->message, strcspn(refusal->message, ","));
	}
	if (survey->runtime)
		survey->process =
			runtime_describe(survey->runtime, survey->interpreter->bias, &program);
}

struct survey *survey_process(pid_t pid)
{
	struct survey *survey = survey_new(pid);

	if (mapping_list(pid, add_mapping, survey)) {
		find_interpreter(survey);
		return survey;
	}

	int code = errno;

	survey_free(survey);
	errno = code;
	return NULL;
}

struct survey *survey_file(pid_t pid, int fd)
{
	struct survey *survey = survey_new(pid);

	g_array_append_vals(survey->files,
			    &(struct surveyed_file){ .fd = fd, .binary = binary_open(fd) }, 1);
	return survey;
}

void survey_free(struct survey *survey)
{
	g_free(survey->runtime);
	g_free(survey->refusal);
	g_array_unref(survey->files);
	g_free(survey);
}

u64 survey_function(const struct surveyed_file *file, const char *name)
{
	struct symbol symbol;

	if (!file->binary || !binary_find_symbol(file->binary, SHT_DYNSYM, name, &symbol))
		return 0;

	u64 address = file->bias + symbol.address;

	return address - file->code.address < file->code.size ? address : 0;
}
