#include "cli/reading.h"

#include <sys/stat.h>

#include "base/privilege.h"
#include "cli/options/messages.h"
#include "cli/output/output_stream.h"

/* Fails if an output is also an input. `outputs` may be NULL. */
static bool check_overlap(const GPtrArray *inputs, const GPtrArray *outputs, GError **error)
{
	struct stat input, output;

	for (guint from = 0; outputs && from < inputs->len; from++)
		for (guint to = 0; to < outputs->len; to++)
			if (stat(inputs->pdata[from], &input) == 0 &&
			    stat(outputs->pdata[to], &output) == 0 &&
			    input.st_dev == output.st_dev && input.st_ino == output.st_ino)
				return usage_error(error,
						   "%s is also being read\nGive -o another name.",
						   (const char *)outputs->pdata[to]);
	return true;
}

int reading_command(struct reading *reading, struct command_line *line, int count, char **arguments,
		    int (*work)(struct reading *reading, const GPtrArray *paths, GError **error))
{
	struct user *user = user_from_sudo();
	g_autoptr(GError) error = NULL;
	int status = EXIT_SUCCESS;

	privilege_drop();
	reading->outputs.owner = user;
	output_stream_ignore_signals();
	if (options_parse(line, count, arguments, &error) && !line->help_shown &&
	    inputs_check(&reading->inputs, line, reading->outputs.comparing, &error) &&
	    outputs_check(&reading->outputs, &error) &&
	    check_overlap(line->positionals, reading->outputs.paths, &error))
		status = work(reading, line->positionals, &error);
	if (error)
		status = message_fail(error);
	g_ptr_array_unref(line->positionals);
	inputs_clear(&reading->inputs);
	outputs_clear(&reading->outputs);
	user_free(user);
	return status;
}
