/* The public names of what private modules define: os.stat for posix.stat. */
#pragma once

/* Returns a new string: a copy of `name`, unless it is known to be exported under another. */
char *python_public_name(const char *name);
