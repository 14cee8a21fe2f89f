/* Posts JSON to one address, with libcurl, which is loaded only for this. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* The strings are borrowed, and all but the first two may be NULL. */
struct http_options {
	const char *url, *path; /* the second is added, unless the first ends with it */
	const char *tenant;
	const char *credentials; /* "user:password", or a token */
	const char *credentials_path; /* has the same, and is read for each request */
	const char *authorities_path;
	int64_t timeout_ns;
	/* Reads `credentials_path`, on any thread. Returns the text to free, or NULL. */
	char *(*read_file)(const char *path, const void *context, GError **error);
	const void *context;
};

struct http;

struct http *http_new(const struct http_options *options, GError **error);
void http_free(struct http *http);

struct http_result {
	long status; /* 0 without an answer */
	int64_t retry_after_seconds;
	char problem[320]; /* safe for a terminal */
};

/* Gives up within a second of `is_cancelled` saying so. */
struct http_result http_post(struct http *http, GBytes *body, bool (*is_cancelled)(void *context),
			     void *context);
