/* Starts and ends the Ruby in the library that is named, and then waits for a line. */
#include <dlfcn.h>
#include <stdio.h>

int main(int count, char **arguments)
{
	void *ruby = dlopen(arguments[1], RTLD_NOW | RTLD_GLOBAL);

	if (!ruby)
		return 1;
	((void (*)(void))dlsym(ruby, "ruby_init"))();
	((int (*)(int))dlsym(ruby, "ruby_cleanup"))(0);
	puts("ready");
	fflush(stdout);
	getchar();
	return 0;
}
