// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * The few kernel types we read. libbpf fits their offsets to the running kernel (CO-RE), so the
 * build needs neither kernel headers nor BTF.
 *
 * It searches the kernel's BTF once for each struct that a loaded program or any subprogram reads
 * through a pointer. Each search adds about a millisecond to start-up.
 */
#pragma once

#include <linux/bpf.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "abi/types.h"
#include "backend/bpf/programs/thread_struct.h"

#define PF_EXITING 0x00000004
#define PF_KTHREAD 0x00200000
#define TASK_UNINTERRUPTIBLE 0x0002
#define TASK_DEAD 0x0080
#define BINPRM_FLAGS_ENFORCE_NONDUMP 0x1

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct ns_common {
	unsigned int inum;
};

struct pid_namespace {
	struct ns_common ns;
};

struct mnt_namespace {
	struct ns_common ns;
};

struct nsproxy {
	struct mnt_namespace *mnt_ns;
};

struct upid {
	int nr;
	struct pid_namespace *ns;
};

struct pid {
	unsigned int level;
	struct upid numbers[1];
};

struct inode {
	unsigned short i_mode;
};

struct file {
	struct inode *f_inode;
};

struct fdtable {
	unsigned int max_fds;
	struct file **fd;
};

struct files_struct {
	struct fdtable *fdt;
};

struct mm_struct {
	unsigned long start_stack;
	struct file *exe_file;
};

struct task_io_accounting {
	u64 rchar;
	u64 wchar;
};

struct kernfs_node {
	u64 id;
};

struct cgroup {
	struct kernfs_node *kn;
};

struct css_set {
	struct cgroup *dfl_cgrp;
};

typedef struct {
	u32 val;
} kuid_t, kgid_t;

struct cred {
	kuid_t uid;
	kgid_t gid;
};

struct linux_binprm {
	unsigned int secureexec : 1;
	unsigned int interp_flags;
};

struct bio {
	struct bio *bi_next;
};

struct request {
	struct bio *bio;
};

struct sched_entity {
	u64 sum_exec_runtime;
};

typedef struct {
	int counter;
} atomic_t;

struct signal_struct {
	atomic_t live;
};

struct task_struct {
	unsigned int flags;
	int pid;
	int tgid;
	struct mm_struct *mm;
	struct task_struct *group_leader;
	struct pid *thread_pid;
	struct nsproxy *nsproxy;
	unsigned int __state;
	unsigned int in_execve : 1;
	unsigned int in_iowait : 1;
	struct sched_entity se;
	unsigned long nvcsw;
	unsigned long nivcsw;
	char comm[16];
	struct task_io_accounting ioac;
	struct files_struct *files;
	struct css_set *cgroups;
	const struct cred *cred;
	struct signal_struct *signal;
	struct thread_struct thread;
};

/* `on_cpu` is an int in some kernels and a byte in others. */
struct task_struct___running {
	int on_cpu;
};

struct bpf_iter_meta {
	struct seq_file *seq;
};

struct bpf_iter__task {
	struct bpf_iter_meta *meta;
	struct task_struct *task;
};

#pragma clang attribute pop
