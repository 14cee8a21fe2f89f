/* The name of a Ruby frame: "block in total" becomes "block in Cart#total". */
#pragma once

#include "runtime/ruby/abi.h"

struct ruby_label {
	const char *label;
	const char *base_label; /* of the method around a block; may be NULL */
	const char *owner; /* may be NULL */
	bool is_singleton;
};

void ruby_spell(const struct ruby_layout *layout, const struct ruby_label *parts, char *name,
		size_t size);
