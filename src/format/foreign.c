/* Recognises formats that transect cannot read, so that the error can say how to convert them. */
#include "format/input/readers.h"
#include "runtime/languages.h"

#define HEAD_BYTES 4096
#define WITH_PPROF "Convert it: go tool pprof -proto PROGRAM FILE" PIPE_TO_REPORT
#define SPEEDSCOPE_FRAMES "Convert it: jq -r '.shared.frames as $f | .profiles[] | "
#define SPEEDSCOPE_LINE                                                                            \
	"\"\\(.[0] | map($f[.].name) | join(\";\")) \\(.[1])\"' FILE" PIPE_TO_REPORT               \
	" --roots frames"
#define FROM_RECORDING                                                                             \
	"If transect wrote it, report on the .transect recording of the same capture."

/* The first match wins. The formats in the languages' import hints are tried before these. */
static const struct foreign_format formats[] = {
	{ "^(?:PERFILE2|2ELIFREP|PERFFILE)", "a perf.data file",
	  "Convert it: perf script -i FILE" PIPE_TO_REPORT },
	{ "^# To display the perf\\.data header|(?m)^# +(?:Overhead|Children) +\\w",
	  "the output of perf report",
	  "Use perf script instead: perf script -i perf.data" PIPE_TO_REPORT },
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
	  "Convert it: jeprof --collapsed PROGRAM FILE" PIPE_TO_REPORT },
	{ "^FLR\\x00", "a Java Flight Recorder file",
	  "Convert it with jfrconv of async-profiler: jfrconv -o collapsed FILE out.folded" },
	{ "^(?:# callgrind format|version: 1\\r?\\ncreator: )",
	  "a callgrind file, which has no whole stacks",
	  "Read it with Valgrind: callgrind_annotate FILE" },
	{ "(?m)^@\\w*\\[$", "the output of bpftrace",
	  "Convert it with FlameGraph's script: stackcollapse-bpftrace.pl FILE" PIPE_TO_REPORT },
	{ "(?m)^    - {16}.* \\(\\d+\\)\\r?\\n {8}\\d+\\r?$",
	  "the text output of transect or of BCC's profile",
	  "Record again with -f, which writes folded stacks." },
	{ "(?i)^\\W{0,3}\\s*<(?:!doctype|\\?xml|html|svg)", "a page or a picture",
	  "Open it in a browser. " FROM_RECORDING },
	{ "^\\x7fELF", "not a profile but a program, a library or a core file",
	  "To profile a program: transect profile -- PROGRAM" },
	{ "^\\x28\\xb5\\x2f\\xfd", "compressed with zstd",
	  "Unpack it: zstd -dc FILE" PIPE_TO_REPORT },
	{ "^\\xfd7zXZ\\x00", "compressed with xz", "Unpack it: xz -dc FILE" PIPE_TO_REPORT },
	{ "^BZh[1-9]1AY", "compressed with bzip2", "Unpack it: bzip2 -dc FILE" PIPE_TO_REPORT },
	{ "^\\x04\\x22\\x4d\\x18", "compressed with LZ4",
	  "Unpack it: lz4 -dc FILE" PIPE_TO_REPORT },
	{ "^PK\\x03\\x04", "a zip archive", "Unpack it: unzip FILE" },
	{ "^.{257}ustar", "a tar archive", "Unpack it: tar -xf FILE" },
	{ 0 },
};

static bool refuse_any(const struct foreign_format *format, const void *bytes, size_t size,
		       GError **error)
{
	for (; format && format->pattern; format++) {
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

bool foreign_refuse(const void *bytes, size_t size, GError **error)
{
	for (size_t index = 0; languages[index]; index++)
		if (refuse_any(languages[index]->import_hints->foreign_formats, bytes, size, error))
			return true;
	return refuse_any(formats, bytes, size, error);
}
