/* The rules that find the reason for a wait in Python frames. */
#pragma once

extern const struct wait_rules python_wait_rules;
