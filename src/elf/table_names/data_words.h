/* A file's initialised data as the loader would leave it at address 0: with pointers relocated. */
#pragma once

#include "elf/binary.h"

/* The value of a pointer to another file's symbol. */
#define DATA_WORD_FOREIGN (~1ULL)

/* Aligned words at consecutive addresses. */
struct data_range {
	u64 address;
	size_t count;
	const u64 *words;
	u64 *copy; /* the same if they were copied to be relocated, or else NULL */
};

#define DATA_RANGES_MAX 8

/* All parts of the file that may hold pointers, up to a limit on their size. */
struct data_words {
	struct data_range ranges[DATA_RANGES_MAX];
	size_t range_count;
};

/* Never NULL. The binary must outlive the result. */
struct data_words *data_words_load(const struct binary *binary);
void data_words_free(struct data_words *data);

/* The `count` words at `address`, or NULL unless all of them are in one range. */
const u64 *data_words_at(const struct data_words *data, u64 address, size_t count);
