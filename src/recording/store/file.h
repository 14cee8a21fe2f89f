/*
 * Guards a recording's SQLite file where other users may change the folder. SQLite opens the
 * journal by name at each commit, writes to whatever is there, and deletes any file that a journal
 * names as its super-journal. Under the guard a journal is always made anew, and one that is found
 * is played back only if root or the database's owner wrote it. One file at a time, on one thread.
 */
#pragma once

#include <stdbool.h>

/*
 * Guards the database that is next opened by this absolute path, which SQLite then uses as it is.
 * Takes `fd`: unless it is -1, it is the file, whatever the path leads to by then.
 */
bool store_file_guard(const char *path, int fd);
