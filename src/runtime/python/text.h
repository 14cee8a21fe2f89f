/* Turns the characters of a str into UTF-8. */
#pragma once

#include "abi/types.h"

/* The text ends once fewer than this many bytes are left. */
#define PYTHON_TEXT_SPARE_BYTES 5

/* Each character is `width` bytes wide. Bytes escaped by surrogateescape are restored. */
void python_text_encode(const void *characters, size_t length, size_t width, char *text,
			size_t size);
