/* The wait rules for the kernel, and for native libraries. */
#include "recording/state/rules.h"

#define SYSTEM_CALL(names) "__(x64|arm64|se|do)_sys_(" names ")"
#define ANY_POLL (OVER(POLL) | OVER(OTHER))
#define ANY_FUTEX (OVER(OTHER) | OVER(LOCK) | OVER(CONDITION))

/*
 * Functions are inlined and renamed from build to build, and a blocked thread's stack lacks those
 * of the scheduler's text section. So each rule has several layers of its path.
 */
const struct wait_rule kernel_wait_rules[] = {
	{ "inet_csk_accept|inet_accept|unix_accept|do_accept|" SYSTEM_CALL("accept4?"), NULL,
	  OVER_ANY, STATE_SOCKET, RULE_IDLE },
	{ "sk_wait_data|sk_stream_wait_\\w+|(tcp|udpv?6?|inet6?|unix_\\w+|_*sock)_(recv|send)"
	  "msg\\w*|"
	  "unix_stream_(read_generic|data_wait|connect)|unix_wait_for_peer|_*inet_stream_connect|"
	  "sock_(read|write)_iter|_*sys_(recv|send)(from|to|msg|mmsg)|__sys_connect\\w*",
	  NULL, OVER_ANY, STATE_SOCKET },
	{ "(anon_|fifo_)?pipe_(read|write|wait\\w*)|wait_for_partner|fifo_open|n_tty_(read|write)|"
	  "tty_(read|write|wait_until_sent)",
	  NULL, OVER_ANY, STATE_PIPE },
	{ "do_wait|kernel_wait(4|id)|wait_for_vfork_done|" SYSTEM_CALL("wait4|waitid|vfork"), NULL,
	  OVER_ANY, STATE_CHILD },
	{ "do_nanosleep|hrtimer_nanosleep\\w*|common_nsleep\\w*|" SYSTEM_CALL("(clock_)?nanosleep"),
	  NULL, OVER_ANY, STATE_SLEEP },
	/* Until a signal comes. */
	{ "do_sigtimedwait|sigsuspend|" SYSTEM_CALL("pause|rt_sigsuspend|rt_sigtimedwait"), NULL,
	  OVER_ANY, STATE_SLEEP, RULE_JOINS },
	{ "ep_poll|do_epoll_p?wait|" SYSTEM_CALL("epoll_p?wait2?"), NULL, OVER_ANY, STATE_POLL,
	  RULE_TAKES_WORK },
	{ "do_(sys_)?poll|do_select|core_sys_select|do_restart_poll|" SYSTEM_CALL(
		  "p?poll|select|pselect6"),
	  NULL, OVER_ANY, STATE_POLL },
	{ "locks_lock_inode_wait|(flock|posix)_lock_inode_wait|fcntl_setlk|do_lock_file_wait|"
	  "futex_lock_pi|_*do_semtimedop|rwsem_down_\\w+_slowpath|__mutex_lock\\w*|" SYSTEM_CALL(
		  "flock"),
	  NULL, OVER_ANY, STATE_LOCK },
	{ "do_msgrcv|do_mq_timedreceive", NULL, OVER_ANY, STATE_QUEUE, RULE_TAKES_WORK },
	{ "do_msgsnd|do_mq_timedsend", NULL, OVER_ANY, STATE_QUEUE },
	{ "io_schedule\\w*|blk_io_schedule|bit_wait_io|folio_wait_(bit\\w*|writeback\\w*)|"
	  "wait_on_page_\\w+|__wait_on_buffer|submit_bio_wait|blk_mq_get_tag|rq_qos_wait|"
	  "balance_dirty_pages\\w*|_*iomap_dio_rw|blkdev_(direct_IO|issue_flush)|"
	  "filemap_(read|fault|get_pages|update_page|fdatawait\\w*)|file_write_and_wait_range|"
	  "jbd2_\\w+|wait_transaction_locked|xlog_\\w+|xfs_buf_\\w+|(ext4|btrfs)_sync_file|"
	  "vfs_fsync\\w*|do_fsync|ksys_sync|sync_filesystem|swap_read\\w+|" SYSTEM_CALL(
		  "f(data)?sync|msync|syncfs|sync_file_range"),
	  NULL, OVER_ANY, STATE_DISK },
	{ 0 },
};

#define LIBC(names) "(_*GI_)?_*(libc_|new_)?(" names ")(64|_time64|@.*)?"

const struct wait_rule native_wait_rules[] = {
	/* System calls, for stacks without kernel frames. */
	{ LIBC("accept4?"), NULL, OVER(OTHER), STATE_SOCKET, RULE_IDLE },
	{ LIBC("recv|recvfrom|recvm?msg|send|sendto|sendm?msg|connect"), NULL, OVER(OTHER),
	  STATE_SOCKET },
	{ LIBC("wait[34]?|waitp?id"), NULL, OVER(OTHER), STATE_CHILD },
	{ LIBC("(clock_)?nanosleep"), NULL, OVER(OTHER), STATE_SLEEP },
	{ LIBC("pause|sigsuspend|sigtimedwait"), NULL, OVER(OTHER), STATE_SLEEP, RULE_JOINS },
	{ LIBC("epoll_p?wait2?"), NULL, OVER(OTHER), STATE_POLL, RULE_TAKES_WORK },
	{ LIBC("p?poll|p?select"), NULL, OVER(OTHER), STATE_POLL },
	{ LIBC("f(data)?sync|msync|syncfs|sync_file_range"), NULL, OVER(OTHER), STATE_DISK },
	{ LIBC("flock|lockf"), NULL, OVER(OTHER), STATE_LOCK },

	/* What a futex is used for. */
	{ LIBC("lll_lock_wait\\w*|pthread_mutex_(timed|clock)?lock\\w*|"
	       "pthread_rwlock_(timed|clock)?(rd|wr)lock\\w*"),
	  NULL, OVER(OTHER), STATE_LOCK },
	{ LIBC("pthread_cond_(timed|clock)?wait"), NULL, OVER(OTHER), STATE_CONDITION,
	  RULE_TAKES_WORK },
	{ LIBC("pthread_barrier_wait"), NULL, OVER(OTHER), STATE_CONDITION },
	{ LIBC("pthread_(clock|timed)?join(_ex|_np)?"), NULL, OVER(OTHER), STATE_THREAD,
	  RULE_JOINS },
	{ LIBC("sem_(timed|clock)?wait(_slow)?"), NULL, OVER(OTHER), STATE_LOCK },
	{ "std::__atomic_futex_unsigned_base::_M_futex_wait_until.*|std::thread::join.*", NULL,
	  OVER(OTHER), STATE_THREAD, RULE_JOINS },
	{ "std::sys::.*::(Mutex::lock|RwLock::(read|write))_contended.*", NULL, OVER(OTHER),
	  STATE_LOCK },
	{ "std::sys::.*::Condvar::wait.*", NULL, OVER(OTHER), STATE_CONDITION, RULE_TAKES_WORK },
	{ "std::sync::mp[ms]c::.*::recv.*", NULL, OVER(OTHER), STATE_QUEUE, RULE_TAKES_WORK },

	/* Libraries that wait for one thing. */
	{ LIBC("getaddrinfo|gethostbyname2?_r|getnameinfo"), NULL, ANY_POLL, STATE_SOCKET },
	{ NULL, "lib(pq|mysqlclient|mariadb|curl|hiredis)\\b.*", OVER(POLL), STATE_SOCKET },
	{ NULL, "libsqlite3\\b.*", OVER(SLEEP), STATE_LOCK }, /* its busy handler */

	/* Event loops, and the workers of pools. */
	{ "uv__io_poll|uv_run|event_base_loop|ev_run|g_main_loop_run|sd_event_wait", NULL, ANY_POLL,
	  STATE_POLL, RULE_IDLE },
	{ "blas_thread_server|gomp_thread_start|__kmp_fork_barrier.*", NULL, ANY_FUTEX, STATE_QUEUE,
	  RULE_IDLE },
	{ "runtime\\.(stopm|findRunnable|findrunnable|sysmon|templateThread)", NULL, OVER_ANY,
	  STATE_UNCHANGED, RULE_IDLE | RULE_ANY_DEPTH },
	{ 0 },
};
