/*
 * Keeps a process's mount namespace alive. When a namespace is destroyed its mounts go, and paths
 * from its root then resolve to the files that the mounts hid. Each namespace costs one descriptor.
 * These functions are thread-safe.
 */
#pragma once

struct mount_namespace;

/* `folder` is a descriptor for /proc/PID. Returns NULL if the process has exited. */
struct mount_namespace *mount_namespace_hold(int folder);
/* May block while the kernel unmounts file systems. Accepts NULL. */
void mount_namespace_release(struct mount_namespace *namespace);
