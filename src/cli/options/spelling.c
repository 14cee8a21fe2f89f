#include "cli/options/spelling.h"

#include <string.h>

#include "cli/options/retype.h"

#define WORD_MAX_BYTES 32

/* Other tools' words for one thing, with spaces between them. */
struct synonyms {
	const char *words;
	const char *remedy;
	const char *needs; /* the long option that the command must have, or NULL */
};

/* Here the remedy is our own command. */
static const struct synonyms peer_commands[] = {
	{ "record run sample attach start flamegraph flame cpu prof", "profile" },
	{ "stat stats", "timeline" },
	{ "snapshot stack stacks backtrace bt", "dump" },
	{ "live monitor watch", "top" },
	{ "script annotate view show render convert summary inspect", "report" },
	{ "compare", "diff" },
	{ "list", "probes" },
	{ "mem memory heap leak leaks memleak", "alloc" },
	{ "check info", "doctor" },
	{ "help", "--help" },
	{ "version -v -V", "--version" },
	{ 0 },
};

/* clang-format off */
static const struct synonyms peer_options[] = {
	{ "--duration --time --seconds --timeout --exposure -D",
	  "The duration is a number of seconds, with no option before it: -p 185 30", "children" },
	{ "--rate --hz --hertz --sample-rate --sampling-rate -r",
	  "Use -F HZ for the number of samples a second.", "frequency" },
	{ "--interval --period -i", "Use -F HZ for the number of samples a second.", "frequency" },
	{ "--subprocesses --subprocess --follow-fork --follow-forks --follow-children --fork "
	  "--inherit --workers -s",
	  "Use --children with -p. A launched command's children are always included.", "children" },
	{ "--native --native-all --native-stacks -n",
	  "Native frames are always captured, and --frames all shows every one.", "frames" },
	{ "--call-graph --callgraph --stacks -g",
	  "Whole stacks are always captured, so leave it out.", "children" },
	{ "--idle --wallclock --wall-clock --wall-time --walltime",
	  "Use --wall to include the time that threads wait.", "wall" },
	{ "--offcpu --blocked", "Use --off-cpu for the time that threads wait.", "off-cpu" },
	{ "--on-cpu --oncpu --sleepless", "CPU time is the default, so leave it out.", "off-cpu" },
	{ "--gil", "CPU time is the default, and --wall shows waits for the lock as [gil].", "wall" },
	{ "--nonblocking --non-blocking",
	  "With BPF the target is never stopped, so leave it out.", "children" },
	{ "--threads --per-thread",
	  "Stacks are always kept by thread, and -L TID chooses threads.", "tid" },
	{ "--thread -t", "Use -L TID to choose threads.", "tid" },
	{ "--function --functions --nolineno --no-line-numbers",
	  "Use --no-lines to merge frames by function.", "no-lines" },
	{ "--file --outfile --out-file --output-file --raw-file --flame --flamegraph --html --svg",
	  "Use -o FILE, whose ending chooses the format: -o app.html", "output" },
	{ "--renderer --output-format --json --csv --speedscope --pprof --collapsed",
	  "Use --format NAME, or -o FILE with the format's ending.", "format" },
	{ "--input -i", "Give the file with no option before it.", "roots" },
	{ "--process --attach", "Use -p PID.", "pid" },
	{ "--all-cpus --system-wide", "Without a target, the whole machine is captured.", "cpu" },
	{ "--limit --max-rows", "Use --top N.", "top" },
	{ "--leaks --leak", "Use --live for what was not freed.", "live" },
	/* What other commands of ours do. */
	{ "--memory --mem --alloc --heap --leaks --live --peak",
	  "For memory, use transect alloc." },
	{ "--calls --lines --gc --imports --flow --slower-than",
	  "That is an option of transect trace." },
	{ "--wall --off-cpu --wakers --idle", "For waiting time, use transect profile --wall." },
	{ "--focus --ignore --from --to",
	  "That is an option of transect report, so record first: -o app.transect" },
	{ "--inject", "Only trace and alloc load anything into the target, so leave it out." },
	{ 0 },
};

static const struct synonyms peer_formats[] = {
	{ "flamegraph flame flame-graph", "For a flame graph, use -o app.html or -o app.svg." },
	{ "raw collapsed collapse", "Use --format folded." },
	{ "chrometrace chrome perfetto", "Use --format trace." },
	{ "txt", "Use --format text." },
	{ "summary-by-line summary_by_line", "Use --table own_lines." },
	{ 0 },
};
/* clang-format on */

/* `names` are the options that the command has, and may be NULL. */
static const char *find_synonym(const struct synonyms *table, const char *word,
				const char *const *names)
{
	for (; table->words; table++) {
		g_auto(GStrv) words = g_strsplit(table->words, " ", -1);

		if (g_strv_contains((const char *const *)words, word) &&
		    (!table->needs || (names && g_strv_contains(names, table->needs))))
			return table->remedy;
	}
	return NULL;
}

/* Insertions, deletions, substitutions and swaps of neighbours. Both are at most WORD_MAX_BYTES. */
static size_t edit_distance(const char *one, const char *other)
{
	size_t rows = strlen(one), columns = strlen(other);
	size_t cost[WORD_MAX_BYTES + 1][WORD_MAX_BYTES + 1];

	for (size_t row = 0; row <= rows; row++) {
		for (size_t column = 0; column <= columns; column++) {
			if (!row || !column) {
				cost[row][column] = row + column;
				continue;
			}

			bool differs = g_ascii_tolower(one[row - 1]) != other[column - 1];
			size_t best = MIN(MIN(cost[row - 1][column], cost[row][column - 1]) + 1,
					  cost[row - 1][column - 1] + differs);

			if (row > 1 && column > 1 && one[row - 1] == other[column - 2] &&
			    one[row - 2] == other[column - 1])
				best = MIN(best, cost[row - 2][column - 2] + 1);
			cost[row][column] = best;
		}
	}
	return cost[rows][columns];
}

static const char *find_nearest(const char *word, const char *const *names)
{
	size_t length = strlen(word), limit = length < 3 ? 0 : length < 7 ? 1 : 2;
	const char *nearest = NULL;

	for (; length <= WORD_MAX_BYTES && *names; names++) {
		size_t distance =
			strlen(*names) <= WORD_MAX_BYTES ? edit_distance(word, *names) : G_MAXSIZE;

		if (distance < limit || (distance == limit && !nearest)) {
			limit = distance;
			nearest = *names;
		}
	}
	return nearest;
}

static char *suggest_nearest(const char *word, const char *const *names)
{
	const char *nearest = find_nearest(word, names);

	return nearest ? g_strdup_printf("Did you mean --%s?", nearest) : NULL;
}

static bool is_runnable(const char *word)
{
	g_autofree char *found = g_find_program_in_path(word);

	return found || g_file_test(word, G_FILE_TEST_IS_REGULAR);
}

static char *suggest(const char *words, char *const *arguments)
{
	g_autofree char *line = retype_command(false, words, arguments, NULL);

	return g_strconcat("Try: ", line, NULL);
}

char *spelling_of_command(char *const *arguments, const char *const *commands)
{
	const char *word = arguments[0];
	const char *ours = find_synonym(peer_commands, word, NULL) ?: find_nearest(word, commands);

	if (ours && *ours == '-' && arguments[1] && g_strv_contains(commands, arguments[1]))
		return g_strdup_printf("Did you mean 'transect %s %s'?", arguments[1], ours);
	/* The other tool's options may not be ours, so they are not repeated. */
	if (ours)
		return g_strdup_printf("Did you mean 'transect %s'?", ours);
	if (g_str_has_suffix(word, ".transect"))
		return suggest("report", arguments);
	if (g_str_equal(word, "-p") || g_str_equal(word, "--pid") || g_str_equal(word, "--"))
		return suggest("profile", arguments);
	if (*word && !word[strspn(word, G_CSET_DIGITS)])
		return suggest("profile -p", arguments);
	return is_runnable(word) ? suggest("profile --", arguments) : NULL;
}

static char *list_completions(const char *start, const char *const *names)
{
	g_autoptr(GString) list = g_string_new(NULL);

	for (; *start && *names; names++)
		if (g_str_has_prefix(*names, start))
			g_string_append_printf(list, "%s--%s", list->len ? " or " : "", *names);
	return list->len ? g_strdup_printf("Did you mean %s?", list->str) : NULL;
}

char *spelling_of_option(const char *option, const char *const *names)
{
	g_autofree char *word = g_strndup(option, strcspn(option, "="));
	const char *remedy = find_synonym(peer_options, word, names);

	/* In "-d30", the unknown option is "-3". */
	if (g_str_equal(word, "-d") || g_ascii_isdigit(word[1]))
		remedy = find_synonym(peer_options, "--duration", names);
	if (remedy || !g_str_has_prefix(word, "--"))
		return g_strdup(remedy);
	return list_completions(word + 2, names) ?: suggest_nearest(word + 2, names);
}

char *spelling_of_format(const char *name)
{
	return g_strdup(find_synonym(peer_formats, name, NULL));
}

char *spelling_of_duration(const char *word)
{
	static const struct {
		const char *name;
		double seconds;
	} units[] = { { "ms", 0.001 }, { "s", 1 },    { "sec", 1 },
		      { "m", 60 },     { "min", 60 }, { "h", 3600 } };
	char *end;
	double amount = g_ascii_strtod(word, &end);

	for (size_t index = 0; end != word && index < G_N_ELEMENTS(units); index++)
		if (g_str_equal(end, units[index].name))
			return g_strdup_printf("Write the seconds without a unit: %g",
					       amount * units[index].seconds);
	/* After -f, which other profilers have for --format. */
	if (g_str_equal(word, "speedscope") || g_str_equal(word, "pprof"))
		return g_strdup_printf("Use --format %s.", word);
	return spelling_of_format(word);
}

char *spelling_of_separator(char *const *arguments, const char *word)
{
	char *const *at = arguments;

	while (*at && *at != word && !g_str_equal(*at, "--"))
		at++;
	if (*at != word || !is_runnable(word))
		return NULL;

	g_autofree char *start = retype_command(false, NULL, arguments, at);
	GString *text = g_string_new(NULL);

	g_string_printf(text, "A command goes after '--'.\nTry: %s --", start);
	for (; *at; at++)
		shell_words_append(text, *at);
	return g_string_free(text, false);
}
