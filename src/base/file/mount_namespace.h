/*
 * Keeps a process's mounts in place. Once a mount namespace ends, paths from its root lead to the
 * files that its mounts hid. Each namespace takes one descriptor. Any thread may call these.
 */
#pragma once

struct mount_namespace;

/* `folder` is /proc/PID. Returns NULL if the process has gone. */
struct mount_namespace *mount_namespace_hold(int folder);
/* May wait for file systems to be unmounted. Accepts NULL. */
void mount_namespace_release(struct mount_namespace *namespace);
