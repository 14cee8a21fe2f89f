/* The rules that find the reason for a wait in Ruby frames. */
#pragma once

extern const struct wait_rules ruby_wait_rules;
