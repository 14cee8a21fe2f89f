/*
 * One thread loads and unloads a library, and takes a lock while it holds the loader's. The main
 * thread has that lock most of the time. A third changes ids, which all threads must take part in.
 */
#include <dlfcn.h>
#include <link.h>
#include <pthread.h>

#include "zoo.h"

static pthread_mutex_t registry = PTHREAD_MUTEX_INITIALIZER;

static int register_module(struct dl_phdr_info *module, size_t size, void *unused)
{
	pthread_mutex_lock(&registry);
	pthread_mutex_unlock(&registry);
	return 1;
}

static void *load_and_unload(void *unused)
{
	for (;;) {
		void *library = dlopen("libz.so.1", RTLD_NOW);

		ZOO_CHECK(library && dlsym(library, "crc32"));
		dl_iterate_phdr(register_module, NULL);
		dlclose(library);
		usleep(2000);
	}
	return NULL;
}

static void *change_ids(void *unused)
{
	for (;;) {
		ZOO_CHECK(setgid(getgid()) == 0);
		usleep(3000);
	}
	return NULL;
}

static void hold_registry(void)
{
	pthread_mutex_lock(&registry);
	usleep(2000);
	pthread_mutex_unlock(&registry);
	usleep(100);
}

int main(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, load_and_unload, NULL);
	pthread_create(&thread, NULL, change_ids, NULL);
	_exit(zoo_run(hold_registry));
}
