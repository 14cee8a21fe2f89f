#include "base/file/mount_namespace.h"

#include <fcntl.h>
#include <glib.h>
#include <sys/stat.h>
#include <unistd.h>

struct mount_namespace {
	int fd;
	void *inode;
	unsigned int references;
};

G_LOCK_DEFINE_STATIC(held);
static GHashTable *held; /* of struct mount_namespace, by inode number */

struct mount_namespace *mount_namespace_hold(int folder)
{
	int fd = openat(folder, "ns/mnt", O_PATH | O_CLOEXEC);
	struct stat status = { 0 };

	if (fd < 0)
		return NULL;
	fstat(fd, &status);
	G_LOCK(held);
	held = held ?: g_hash_table_new(NULL, NULL);

	struct mount_namespace fresh = { fd, GSIZE_TO_POINTER(status.st_ino) };
	struct mount_namespace *namespace = g_hash_table_lookup(held, fresh.inode);

	if (namespace) {
		close(fd);
	} else {
		namespace = g_memdup2(&fresh, sizeof(fresh));
		g_hash_table_insert(held, fresh.inode, namespace);
	}
	namespace->references++;
	G_UNLOCK(held);
	return namespace;
}

void mount_namespace_release(struct mount_namespace *namespace)
{
	if (!namespace)
		return;
	G_LOCK(held);

	gboolean was_last = --namespace->references == 0;

	if (was_last)
		g_hash_table_remove(held, namespace->inode);
	G_UNLOCK(held);
	if (was_last) {
		close(namespace->fd);
		g_free(namespace);
	}
}
