#include "export/http.h"

#define CURL_DISABLE_TYPECHECK
#include <curl/curl.h>
#include <dlfcn.h>
#include <string.h>
#include <unistd.h>

#include "recording/escape.h"

#define RESPONSE_BYTES 160 /* kept for the error message */
#define SECRET_MIN_BYTES 4

#define FOR_EACH_FUNCTION(each)                                                                    \
	each(easy_init) each(easy_setopt) each(easy_perform) each(easy_getinfo) each(easy_cleanup) \
		each(easy_strerror) each(slist_append) each(slist_free_all)
#define DECLARE(name) typeof(curl_##name) *(name);
#define FIND(name) &&(http->name = dlsym(library, "curl_" #name))

struct http {
	struct http_options options;
	char *url;
	CURL *handle;
	FOR_EACH_FUNCTION(DECLARE)
};

static void *fail(GError **error, GQuark domain, const char *message)
{
	g_set_error_literal(error, domain, 0, message);
	return NULL;
}

static bool is_one_line(const char *text)
{
	return !text || !strpbrk(text, "\r\n");
}

static char *read_credentials(const struct http_options *options, GError **error)
{
	const char *path = options->credentials_path;
	char *text = path ? options->read_file(path, options->context, error) : NULL;

	if (!text)
		text = g_strdup(options->credentials ?: "");
	g_strstrip(text);
	text[strcspn(text, "\r\n")] = '\0';
	return text;
}

static bool check_options(const struct http_options *options, GError **error)
{
	g_autoptr(GUri) uri = g_uri_parse(options->url, G_URI_FLAGS_NONE, NULL);

	if (!uri || !g_uri_get_host(uri) || !*g_uri_get_host(uri) || g_uri_get_query(uri) ||
	    g_uri_get_fragment(uri) ||
	    !g_strv_contains((const char *[]){ "http", "https", NULL }, g_uri_get_scheme(uri)))
		return fail(error, G_OPTION_ERROR,
			    "--push takes the address of a server\nIt starts with http:// or "
			    "https://.");
	if (g_uri_get_userinfo(uri))
		return fail(error, G_OPTION_ERROR,
			    "anyone can read a password in --push\nGive it in "
			    "TRANSECT_PUSH_CREDENTIALS, or with --push-credentials.");
	if (!is_one_line(options->tenant) || !is_one_line(options->credentials))
		return fail(error, G_OPTION_ERROR, "a tenant, or credentials, must be one line");
	for (int index = 0; index < 2; index++) {
		const char *path = index ? options->ca_path : options->credentials_path;

		if (path &&
		    (access(path, R_OK) < 0 || !g_file_test(path, G_FILE_TEST_IS_REGULAR))) {
			g_set_error(
				error, G_FILE_ERROR, G_FILE_ERROR_NOENT,
				"cannot read %s\nGive the path of a file that transect may read.",
				path);
			return false;
		}
	}

	g_autoptr(GError) failure = NULL;
	g_autofree char *credentials = read_credentials(options, &failure);

	if (failure)
		return fail(error, G_FILE_ERROR, failure->message);
	return !options->credentials_path || *credentials ||
	       fail(error, G_FILE_ERROR,
		    "the file of --push-credentials is empty\nPut USER:PASSWORD or a token in "
		    "it.");
}

struct http *http_new(const struct http_options *options, GError **error)
{
	if (!check_options(options, error))
		return NULL;

	void *library = dlopen("libcurl.so.4", RTLD_NOW) ?: dlopen("libcurl-gnutls.so.4", RTLD_NOW);
	g_autofree struct http *http = g_memdup2(&(struct http){ *options }, sizeof(*http));
	g_autofree char *base = g_strdup(options->url);

	if (!(library FOR_EACH_FUNCTION(FIND)) || !(http->handle = http->easy_init()))
		return fail(error, G_FILE_ERROR,
			    "--push needs libcurl, which cannot be loaded\nInstall it (Debian: "
			    "libcurl4).");
	while (g_str_has_suffix(base, "/"))
		base[strlen(base) - 1] = '\0';
	http->url =
		g_strconcat(base, g_str_has_suffix(base, options->path) ? "" : options->path, NULL);
	return g_steal_pointer(&http);
}

void http_free(struct http *http)
{
	http->easy_cleanup(http->handle);
	g_free(http->url);
	g_free(http);
}

struct transfer {
	bool (*is_cancelled)(void *context);
	void *context;
	char response[RESPONSE_BYTES];
};

static size_t save_response(char *bytes, size_t size, size_t count, void *pointer)
{
	struct transfer *transfer = pointer;
	size_t used = strlen(transfer->response);

	memcpy(transfer->response + used, bytes, MIN(size * count, RESPONSE_BYTES - 1 - used));
	return size * count;
}

static int poll_cancel(void *pointer, curl_off_t down, curl_off_t got, curl_off_t up,
		       curl_off_t sent)
{
	const struct transfer *transfer = pointer;

	return transfer->is_cancelled(transfer->context);
}

/* libcurl omits a header that has no value. The caller frees the list. */
static struct curl_slist *make_headers(const struct http *http, bool is_basic, const char *secret)
{
	g_autofree char *tenant = g_strconcat("X-Scope-OrgID:", http->options.tenant ? " " : NULL,
					      http->options.tenant, NULL);
	g_autofree char *credentials = g_strconcat("Authorization:",
						   !*secret   ? ""
						   : is_basic ? " Basic "
							      : " Bearer ",
						   secret, NULL);
	const char *const lines[] = { "Content-Type: application/json",
				      "Connect-Protocol-Version: 1", "Expect:", tenant,
				      credentials };
	struct curl_slist *headers = NULL;

	for (size_t index = 0; index < G_N_ELEMENTS(lines); index++)
		headers = http->slist_append(headers, lines[index]);
	return headers;
}

/* Masks a secret that the server echoed, even if `response` is truncated in the middle of it. */
static void redact(char *response, const char *secret)
{
	for (size_t length = strlen(secret); length && *response; response++) {
		size_t common = MIN(length, strlen(response));

		if (common >= MIN(length, SECRET_MIN_BYTES) && !memcmp(response, secret, common))
			memset(response, '*', common);
	}
}

struct http_result http_post(struct http *http, GBytes *body, bool (*is_cancelled)(void *context),
			     void *context)
{
	struct transfer transfer = { is_cancelled, context };
	g_autofree char *credentials = read_credentials(&http->options, NULL);
	const char *colon = strchr(credentials, ':');
	g_autofree char *secret =
		colon ? g_base64_encode((const guchar *)credentials, strlen(credentials))
		      : g_strdup(credentials);
	struct curl_slist *headers = make_headers(http, colon, secret);
	struct http_result result = { 0 };
	g_autoptr(GString) problem = g_string_new(NULL);
	CURL *handle = http->handle;
	curl_off_t retry_after = 0;

	http->easy_setopt(handle, CURLOPT_URL, http->url);
	http->easy_setopt(handle, CURLOPT_USERAGENT, "transect/" TRANSECT_VERSION);
	http->easy_setopt(handle, CURLOPT_HTTPHEADER, headers);
	http->easy_setopt(handle, CURLOPT_POSTFIELDS, g_bytes_get_data(body, NULL));
	http->easy_setopt(handle, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)g_bytes_get_size(body));
	http->easy_setopt(handle, CURLOPT_TIMEOUT_MS, (long)(http->options.timeout_ns / 1000000));
	http->easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
	http->easy_setopt(handle, CURLOPT_WRITEFUNCTION, save_response);
	http->easy_setopt(handle, CURLOPT_WRITEDATA, &transfer);
	http->easy_setopt(handle, CURLOPT_XFERINFOFUNCTION, poll_cancel);
	http->easy_setopt(handle, CURLOPT_XFERINFODATA, &transfer);
	http->easy_setopt(handle, CURLOPT_NOPROGRESS, 0L);
	if (http->options.ca_path)
		http->easy_setopt(handle, CURLOPT_CAINFO, http->options.ca_path);

	CURLcode code = http->easy_perform(handle);

	redact(transfer.response, secret);
	redact(transfer.response, colon ? colon + 1 : "");
	if (code == CURLE_OK) {
		http->easy_getinfo(handle, CURLINFO_RESPONSE_CODE, &result.status);
		http->easy_getinfo(handle, CURLINFO_RETRY_AFTER, &retry_after);
		g_string_printf(problem, "the server answers %ld%s", result.status,
				*transfer.response ? ", " : "");
	}
	escape_append(problem,
		      code == CURLE_OK ? g_strchomp(transfer.response) : http->easy_strerror(code),
		      "");
	g_strlcpy(result.problem, problem->str, sizeof(result.problem));
	result.retry_after_seconds = retry_after;
	http->slist_free_all(headers);
	return result;
}
