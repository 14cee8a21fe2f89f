/*
 * A SQLite VFS that protects a recording in a folder that other users may write. SQLite opens the
 * journal by name at each commit, writes to whatever is there, and deletes any file that a journal
 * names as its super-journal. With this VFS a journal is always newly created, and an existing one
 * is played back only if root or the database's owner owns it. It guards one file at a time, and
 * has no locking.
 */
#pragma once

#include <stdbool.h>

/*
 * Guards the database that is next opened by this absolute path, which SQLite will not resolve.
 * Takes ownership of `fd`: unless it is -1, SQLite gets it instead of opening the path.
 */
bool store_file_guard(const char *path, int fd);
