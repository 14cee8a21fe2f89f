/*
 * A script walker's input: an image_header, and then an image_word for each word of memory that is
 * not 0. The walkers' unit tests write their heaps in this form, as seeds.
 */
#pragma once

#include "abi/process_layout.h"

#define IMAGE_START 0x10000000ULL
#define IMAGE_WORDS 8192

struct image_header {
	struct runtime_process runtime;
	u64 thread_pointer;
	u64 futex;
};

struct __attribute__((packed)) image_word {
	u16 index;
	u64 value;
};
