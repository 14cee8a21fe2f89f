/* An HTTP client that POSTs JSON to one URL. It dlopen()s libcurl, which nothing else needs. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* The strings are borrowed. All but `url` and `path` may be NULL. */
struct http_options {
	const char *url, *path; /* `path` is appended, unless `url` already ends with it */
	const char *tenant;
	const char *credentials; /* "user:password", or a token */
	const char *credentials_path; /* a file of credentials, read again for each request */
	const char *ca_path;
	int64_t timeout_ns;
	/* Reads `credentials_path`, on any thread. Returns text that the caller frees, or NULL. */
	char *(*read_file)(const char *path, const void *context, GError **error);
	const void *context;
};

struct http;

struct http *http_new(const struct http_options *options, GError **error);
void http_free(struct http *http);

struct http_result {
	long status; /* the HTTP status; 0 if there was no response */
	int64_t retry_after_seconds;
	char problem[320]; /* an error message, escaped for a terminal */
};

/* Blocks until the request ends, or until at most a second after `is_cancelled` returns true. */
struct http_result http_post(struct http *http, GBytes *body, bool (*is_cancelled)(void *context),
			     void *context);
