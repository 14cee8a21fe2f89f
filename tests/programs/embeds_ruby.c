/*
 * Starts the Ruby in the library that is named, with ruby_init() alone. Then it waits for a line:
 * with "ended" after ending Ruby, and otherwise before calling a method 100 times.
 */
#include <dlfcn.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

typedef unsigned long value;

int main(int count, char **arguments)
{
	void *ruby = dlopen(arguments[1], RTLD_NOW | RTLD_GLOBAL);
	bool ends = strcmp(arguments[2], "ended") == 0;

	if (!ruby)
		return 1;

	value (*evaluate)(const char *) = dlsym(ruby, "rb_eval_string");
	value (*intern)(const char *) = dlsym(ruby, "rb_intern");
	value (*call)(value, value, int, const value *) = dlsym(ruby, "rb_funcallv");

	((void (*)(void))dlsym(ruby, "ruby_init"))();

	value self = evaluate("def warm_up = []; def work = []; self");

	if (ends)
		((int (*)(int))dlsym(ruby, "ruby_cleanup"))(0);
	puts("ready");
	fflush(stdout);
	getchar();
	for (int turn = 0; !ends && turn <= 100; turn++)
		call(self, intern(turn ? "work" : "warm_up"), 0, NULL);
	return 0;
}
