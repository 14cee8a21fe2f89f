/* Files that we do not read but can name, each with the way to a file that we do. */
#include "format/input/readers.h"

#define HEAD_BYTES 4096
#define TO_US " | transect report -"
#define WITH_PPROF "Convert it: go tool pprof -proto PROGRAM FILE" TO_US
#define SPEEDSCOPE_FRAMES "Convert it: jq -r '.shared.frames as $f | .profiles[] | "
#define SPEEDSCOPE_LINE                                                                            \
	"\"\\(.[0] | map($f[.].name) | join(\";\")) \\(.[1])\"' FILE" TO_US " --roots frames"
#define FROM_RECORDING                                                                             \
	"If transect wrote it, report on the .transect recording of the same capture."

/* The first that fits is taken. */
static const struct foreign_format {
	const char *pattern; /* of the file's first bytes */
	const char *name;
	const char *remedy;
	const char *mark; /* if given, it must be somewhere in the file too */
} formats[] = {
	{ "^(?:PERFILE2|2ELIFREP|PERFFILE)", "a perf.data file",
	  "Convert it: perf script -i FILE" TO_US },
	{ "^# To display the perf\\.data header|(?m)^# +(?:Overhead|Children) +\\w",
	  "the output of perf report", "Use perf script instead: perf script -i perf.data" TO_US },
	{ "^\\W{0,3}\\s*\\{", "a speedscope file",
	  SPEEDSCOPE_FRAMES
	  "foreach .events[] as $e ({s: []}; .out = [.s, $e.at - (.at // $e.at)] | .at = $e.at | "
	  ".s |= (if $e.type == \"O\" then . + [$e.frame] else .[:-1] end); .out) | select(.[0] != "
	  "[]) | " SPEEDSCOPE_LINE,
	  "\"evented\"" },
	{ "^\\W{0,3}\\s*\\{", "a speedscope file",
	  SPEEDSCOPE_FRAMES "[.samples, .weights] | transpose[] | " SPEEDSCOPE_LINE,
	  "speedscope.app/file-format-schema" },
	{ "^\\W{0,3}\\s*\\{", "a V8 CPU profile",
	  "Open it in speedscope, export it from there, and report on that file for the next step.",
	  "\"callFrame\"" },
	{ "^\\W{0,3}\\s*[[{]\\s*[\"{]", "a Chrome trace", "Open it in Perfetto. " FROM_RECORDING,
	  "\"ph\"" },
	{ "^\\W{0,3}\\s*(?:\\[\\s*)?\\{\\s*\"", "JSON of a kind that transect does not read",
	  "Have the profiler write pprof or folded stacks, which some call collapsed or raw." },
	/* gperftools' header is the words 0, 3 and 0, of 64 or 32 bits. */
	{ "^(?:\\x00{8}\\x03\\x00{15}|\\x00{4}\\x03\\x00{7})",
	  "a CPU profile in pprof's legacy format", WITH_PPROF },
	{ "^heap profile: +\\d+: +\\d+ ", "a heap profile in pprof's legacy format", WITH_PPROF },
	{ "^(?:--- (?:contention|mutex|threadz|heapz|symbol)|\\w+ profile: total \\d+\\r?\\n)",
	  "a profile in pprof's legacy format", WITH_PPROF },
	{ "^heap_v2/\\d+", "a heap profile of jemalloc",
	  "Convert it: jeprof --collapsed PROGRAM FILE" TO_US },
	{ "^MOJ[\\x01-\\x09]", "in Austin's binary format, MOJO",
	  "Convert it with mojo2austin of austin-python: mojo2austin FILE austin.txt" },
	{ "^rbspy\\d\\d\\n", "rbspy's raw data",
	  "Convert it: rbspy report -f collapsed -i FILE -o -" TO_US },
	{ "^FLR\\x00", "a Java Flight Recorder file",
	  "Convert it with jfrconv of async-profiler: jfrconv -o collapsed FILE out.folded" },
	{ "^\\x04\\x08\\{", "a dump of stackprof",
	  "Convert it: stackprof --stackcollapse FILE" TO_US, "samples" },
	{ "^memray\\x00|^\\x04\\x22\\x4d\\x18.{0,24}memray", "a capture of memray",
	  "Render it with memray: memray flamegraph FILE" },
	{ "^[\\xfb{][\\xa9)]\\x03.*\\x00",
	  "a profile of Python's cProfile, which has no whole stacks",
	  "Read it with Python: python3 -m pstats FILE" },
	{ "^(?:# callgrind format|version: 1\\r?\\ncreator: )",
	  "a callgrind file, which has no whole stacks",
	  "Read it with Valgrind: callgrind_annotate FILE" },
	{ "(?m)^@\\w*\\[$", "the output of bpftrace",
	  "Convert it with FlameGraph's script: stackcollapse-bpftrace.pl FILE" TO_US },
	{ "(?m)^    - {16}.* \\(\\d+\\)\\r?\\n {8}\\d+\\r?$",
	  "the text output of transect or of BCC's profile",
	  "Record again with -f, which writes folded stacks." },
	{ "(?i)^\\W{0,3}\\s*<(?:!doctype|\\?xml|html|svg)", "a page or a picture",
	  "Open it in a browser. " FROM_RECORDING },
	{ "^\\x7fELF", "not a profile but a program, a library or a core file",
	  "To profile a program: transect profile -- PROGRAM" },
	{ "^\\x28\\xb5\\x2f\\xfd", "compressed with zstd", "Unpack it: zstd -dc FILE" TO_US },
	{ "^\\xfd7zXZ\\x00", "compressed with xz", "Unpack it: xz -dc FILE" TO_US },
	{ "^BZh[1-9]1AY", "compressed with bzip2", "Unpack it: bzip2 -dc FILE" TO_US },
	{ "^\\x04\\x22\\x4d\\x18", "compressed with LZ4", "Unpack it: lz4 -dc FILE" TO_US },
	{ "^PK\\x03\\x04", "a zip archive", "Unpack it: unzip FILE" },
	{ "^.{257}ustar", "a tar archive", "Unpack it: tar -xf FILE" },
};

bool foreign_refuse(const void *bytes, size_t size, GError **error)
{
	for (size_t index = 0; index < G_N_ELEMENTS(formats); index++) {
		const struct foreign_format *format = &formats[index];
		g_autoptr(GRegex) pattern =
			g_regex_new(format->pattern, G_REGEX_RAW | G_REGEX_DOTALL, 0, NULL);

		if (!g_regex_match_full(pattern, bytes, (gssize)MIN(size, HEAD_BYTES), 0, 0, NULL,
					NULL) ||
		    (format->mark && !memmem(bytes, size, format->mark, strlen(format->mark))))
			continue;
		g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_INVAL, "it is %s\n%s", format->name,
			    format->remedy);
		return true;
	}
	return false;
}
