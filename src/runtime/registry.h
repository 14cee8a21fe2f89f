/*
 * The one list of the languages that transect knows. X(NAME, name) stands for the folder
 * runtime/name, and for what that defines under its name:
 *
 *   name_language                                    how recordings show it  runtime/languages.h
 *   name_type                                        its descriptor          runtime/type.h
 *   walk_name, walk_name_lock, walk_name_receiver    its walker              walk/walk.h
 *   shim_name (optional)                             its part of the shim    shim/trace/session.h
 */
#pragma once

#define RUNTIMES(X)                                                                                \
	X(PYTHON, python)                                                                          \
	X(RUBY, ruby)

/* These numbers are never saved. */
enum runtime_id {
	RUNTIME_NONE,
#define RUNTIME_ID(NAME, name) RUNTIME_##NAME,
	RUNTIMES(RUNTIME_ID)
#undef RUNTIME_ID
	RUNTIME_IDS
};
