#include "cli/diagnosis/command_lookup.h"

#include <elf.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file/handle.h"
#include "base/procfs.h"
#include "cli/diagnosis/environment.h"
#include "cli/options/retype.h"
#include "runtime/languages.h"
#include "runtime/runtime.h"

/* As much of a #! line as the kernel reads. */
#define FIRST_LINE_BYTES 256

struct lookup {
	char *const *arguments, *const *command;
	char *shell_path; /* the PATH of the shell that ran sudo; NULL without sudo */
};

/* What the start of a file says of how it is run. */
struct script {
	bool is_elf, has_interpreter_line;
	char *interpreter; /* from that line, or else by the file's name; may be NULL */
	bool is_on_path; /* "#!/usr/bin/env NAME" */
};

static void script_clear(struct script *script)
{
	g_free(script->interpreter);
}

typedef struct script Script;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Script, script_clear)

/* sudo resets the environment only for its child, so its own is still the shell's. */
static char *read_shell_path(void)
{
	static const char *const names[] = { "sudo", "sudo-rs", NULL };
	struct procfs_thread parent;

	if (!procfs_read_thread(getppid(), &parent) || !g_strv_contains(names, parent.name))
		return NULL;
	return environment_at_exec(getppid(), "PATH");
}

static bool is_program(const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_mode & 0111;
}

/* `search_path` may be NULL. */
static char *find_on_path(const char *name, const char *search_path)
{
	g_auto(GStrv) folders = g_strsplit(search_path ?: "", ":", -1);

	for (char **folder = folders; *folder && !strchr(name, '/'); folder++) {
		g_autofree char *path = g_build_filename(**folder ? *folder : ".", name, NULL);

		if (is_program(path))
			return g_steal_pointer(&path);
	}
	return NULL;
}

static bool is_same_file(const char *one, const char *other)
{
	struct stat first, second;

	return stat(one, &first) == 0 && stat(other, &second) == 0 &&
	       first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

/* A virtual environment's interpreter is a link to the usual one, and differs by where it lies. */
static bool runs_alike(const char *one, const char *other)
{
	g_autofree char *folder = g_path_get_dirname(one),
			*other_folder = g_path_get_dirname(other);

	if (is_same_file(folder, other_folder))
		return true;
	for (const struct runtime_type *const *type = runtime_types; *type; type++) {
		const char *name = (*type)->environment_file;
		g_autofree char *marker = name ? g_build_filename(folder, name, NULL) : NULL;

		if (marker && g_file_test(marker, G_FILE_TEST_EXISTS))
			return false;
	}
	return is_same_file(one, other);
}

/* What the user's shell would run for `name`, if we would run something else or nothing. */
static char *find_shells_choice(const struct lookup *lookup, const char *name)
{
	g_autofree char *theirs = find_on_path(name, lookup->shell_path),
			*ours = find_on_path(name, g_getenv("PATH"));

	return theirs && (!ours || !runs_alike(theirs, ours)) ? g_steal_pointer(&theirs) : NULL;
}

static const char *interpreter_by_ending(const char *path)
{
	for (const struct runtime_type *const *type = runtime_types; *type; type++) {
		const char *const *suffixes = (*type)->language->import_hints->file_suffixes;

		if (suffixes && g_str_has_suffix(path, suffixes[0]))
			return (*type)->command;
	}
	return NULL;
}

static struct script read_script(const char *path)
{
	AUTO_CLOSE int fd = handle_open_regular(path);
	char start[FIRST_LINE_BYTES + 1] = "";
	ssize_t size = fd >= 0 ? read(fd, start, FIRST_LINE_BYTES) : -1;
	struct script script = { size >= SELFMAG && memcmp(start, ELFMAG, SELFMAG) == 0,
				 g_str_has_prefix(start, "#!") };
	g_auto(GStrv) words = NULL;

	start[strcspn(start, "\r\n")] = '\0';
	if (!script.has_interpreter_line || !g_shell_parse_argv(start + 2, NULL, &words, NULL)) {
		script.interpreter = script.is_elf ? NULL : g_strdup(interpreter_by_ending(path));
		return script;
	}

	char **word = words;

	script.is_on_path = g_str_has_suffix(*word, "/env");
	while (script.is_on_path && *word && (word == words || **word == '-' || strchr(*word, '=')))
		word++;
	script.interpreter = g_strdup(*word);
	return script;
}

/* The same command line, with `first` and `second` (or NULL) in place of the command's name. */
static char *retype(const struct lookup *lookup, const char *first, const char *second)
{
	g_autofree char *start = retype_command(false, NULL, lookup->arguments, lookup->command);
	GString *line = g_string_new(start);

	shell_words_append(line, first);
	if (second)
		shell_words_append(line, second);
	for (char *const *word = lookup->command + 1; *word; word++)
		shell_words_append(line, *word);
	return g_string_free(line, false);
}

/* `script` is the file that `name` is to interpret, or NULL. */
static struct lookup_advice advise_on_path(const struct lookup *lookup, const char *name,
					   const char *script)
{
	g_autofree char *theirs = find_shells_choice(lookup, name),
			*ours = find_on_path(name, g_getenv("PATH"));

	if (!theirs)
		return (struct lookup_advice){ 0 };
	return (struct lookup_advice){
		ours ? g_strdup_printf(
			       "sudo reset PATH, so %s is %s here, but your shell would run "
			       "%s.",
			       name, ours, theirs)
		     : g_strdup_printf("sudo reset PATH, but your shell would run %s.", theirs),
		retype(lookup, theirs, script)
	};
}

/* For a file that is there, but cannot be run as it is. */
static struct lookup_advice advise_on_file(const struct lookup *lookup, const struct script *script)
{
	const char *name = lookup->command[0];
	g_autofree char *here = strchr(name, '/') ? g_strdup(name) : g_strconcat("./", name, NULL);
	bool is_executable = is_program(name);
	g_autofree char *shells_choice =
		script->interpreter ? find_shells_choice(lookup, script->interpreter) : NULL;

	if (is_executable && (script->is_elf || script->has_interpreter_line) && !shells_choice)
		return (struct lookup_advice){
			g_strdup("It is in this folder, which is not on PATH."),
			retype(lookup, here, NULL)
		};
	if (!script->interpreter)
		return (struct lookup_advice){ g_strdup_printf(
			"The file is there. Put its interpreter before it, or run it as %s%s.",
			here, is_executable ? "" : " after chmod +x") };
	return (struct lookup_advice){
		g_strdup(is_executable && !script->has_interpreter_line
				 ? "The script has no #! line, so put its interpreter before it."
				 : "The script is there, but needs its interpreter before it."),
		retype(lookup, shells_choice ?: script->interpreter, name)
	};
}

static struct lookup_advice advise_on_missing(const struct lookup *lookup)
{
	const char *name = lookup->command[0];
	struct lookup_advice advice = advise_on_path(lookup, name, NULL);

	if (advice.text)
		return advice;
	if (g_file_test(name, G_FILE_TEST_IS_REGULAR)) {
		g_auto(Script) script = read_script(name);

		return advise_on_file(lookup, &script);
	}
	if (strchr(name, ' ') && !lookup->command[1]) {
		g_autofree char *start =
			retype_command(false, NULL, lookup->arguments, lookup->command);

		return (struct lookup_advice){
			g_strdup("No shell reads the command, so do not put it all in quotes."),
			g_strconcat(start, " ", name, NULL)
		};
	}
	return advice;
}

static struct lookup_advice advise(const struct lookup *lookup)
{
	const char *name = lookup->command[0];
	g_autofree char *path =
		strchr(name, '/') ? g_strdup(name) : find_on_path(name, g_getenv("PATH"));

	if (!path || !is_program(path))
		return advise_on_missing(lookup);

	struct lookup_advice advice = advise_on_path(lookup, name, NULL);
	g_auto(Script) script = read_script(path);

	if (advice.text || !script.interpreter)
		return advice;
	if (script.is_on_path)
		return advise_on_path(lookup, script.interpreter, path);
	if (script.has_interpreter_line)
		return advice;

	/* execvp() gives such a file to the shell. */
	g_autofree char *shells_choice = find_shells_choice(lookup, script.interpreter);

	return (struct lookup_advice){ g_strdup_printf(
					       "%s has no #! line, so it is run by /bin/sh.", name),
				       retype(lookup, shells_choice ?: script.interpreter, path) };
}

struct lookup_advice command_lookup_advise(char *const *arguments, char *const *command,
					   const struct user *user)
{
	g_autofree char *shell_path = read_shell_path();
	struct lookup_advice advice = { 0 };
	struct user_scope scope;

	if (user_enter(user, &scope)) {
		advice = advise(&(struct lookup){ arguments, command, shell_path });
		user_leave(&scope);
	}
	return advice;
}

void lookup_advice_clear(struct lookup_advice *advice)
{
	g_clear_pointer(&advice->text, g_free);
	g_clear_pointer(&advice->command, g_free);
}
