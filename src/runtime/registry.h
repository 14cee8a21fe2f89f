/*
 * The one list of the languages that transect knows. X(NAME, name) stands for the folder
 * runtime/name, and for what that defines under its name.
 */
#pragma once

#define RUNTIMES(X)                                                                                \
	X(PYTHON, python)                                                                          \
	X(RUBY, ruby)
