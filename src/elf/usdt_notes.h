/* The USDT probes of an ELF file, from .note.stapsdt. */
#pragma once

#include "elf/binary.h"

/* One probe site. The strings live as long as the binary. */
struct usdt_probe {
	const char *provider, *name;
	const char *arguments; /* each is SIZE@OPERAND in assembler syntax; spaces separate them */
	u64 address;
	u64 semaphore; /* 0 if it has none */
};

/* A new array of struct usdt_probe, in the file's order. */
GArray *usdt_notes_list(const struct binary *binary);

/* Whether the list has this probe. A `name` of NULL matches any probe of the provider. */
bool usdt_notes_have(const GArray *probes, const char *provider, const char *name);
