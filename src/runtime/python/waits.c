/* What Python's standard library and its common servers wait for. See recording/state/rules.h. */
#include "runtime/python/waits.h"
#include "recording/state/rules.h"

#define ANY_LOCK (OVER(LOCK) | OVER(CONDITION) | OVER(OTHER))
#define ANY_POLL (OVER(POLL) | OVER(OTHER))
#define ANY_READ (OVER(POLL) | OVER(PIPE) | OVER(SOCKET) | OVER(OTHER))
#define READ_OR_LOCK (ANY_READ | OVER(LOCK) | OVER(CONDITION))
#define ANY_PAUSE (ANY_READ | OVER(SLEEP))

#define THREADING "threading\\.py"
#define FUTURES "concurrent/futures/"
/* Celery's billiard is a fork of multiprocessing. */
#define PROCESSES "(multiprocessing|billiard)/"

/* Before 3.11 a method's name lacks its class, so these go by the file. */
static const struct wait_rule script_rules[] = {
	/* Built-ins. Before 3.11, sleep() is a select(). A socket with a timeout waits in poll().
	 */
	{ "time\\.sleep", NULL, ANY_POLL, STATE_SLEEP },
	{ "socket\\._accept", NULL, ANY_READ, STATE_SOCKET, RULE_IDLE },
	{ "socket\\.(recv|send|connect)\\w*|_SSLSocket\\.(read|write|do_handshake)", NULL, ANY_POLL,
	  STATE_SOCKET },
	{ "SimpleQueue\\.get", NULL, ANY_LOCK, STATE_QUEUE, RULE_TAKES_WORK },

	{ "_bootstrap(_inner)?", THREADING "|" PROCESSES "process\\.py", OVER_ANY, STATE_UNCHANGED,
	  RULE_STARTS_THREAD },
	{ "run", THREADING "|" PROCESSES "process\\.py", OVER_ANY, STATE_UNCHANGED,
	  RULE_ANY_DEPTH },
	{ "wait|wait_for|_wait|_enter", THREADING, ANY_LOCK, STATE_CONDITION },
	{ "acquire|__enter__|_acquire_restore", THREADING, ANY_LOCK, STATE_LOCK },
	{ "join|_wait_for_tstate_lock|_shutdown", THREADING, ANY_LOCK | OVER(THREAD), STATE_THREAD,
	  RULE_JOINS },
	{ "get", "queue\\.py", OVER(CONDITION), STATE_QUEUE, RULE_TAKES_WORK },
	{ "put", "queue\\.py", OVER(CONDITION), STATE_QUEUE },
	{ "join", "queue\\.py", OVER(CONDITION), STATE_QUEUE, RULE_JOINS },

	{ "result|exception|wait|as_completed", FUTURES "_base\\.py", OVER(CONDITION), STATE_THREAD,
	  RULE_JOINS },
	{ "_worker", FUTURES "thread\\.py", ANY_LOCK | OVER(QUEUE), STATE_QUEUE,
	  RULE_IDLE | RULE_INNERMOST },
	{ "run", FUTURES "thread\\.py", OVER_ANY, STATE_UNCHANGED, RULE_RUNS_WORK },
	{ "wait_result_broken_or_wakeup", FUTURES "process\\.py", ANY_POLL, STATE_POLL, RULE_IDLE },
	{ "_process_worker", FUTURES "process\\.py", OVER(QUEUE), STATE_QUEUE, RULE_IDLE },

	{ "select", "selectors\\.py", OVER_ANY, STATE_UNCHANGED },
	{ "accept", "socket\\.py", ANY_READ, STATE_SOCKET, RULE_IDLE },
	{ NULL, "socket\\.py|ssl\\.py", OVER(POLL) | OVER(SOCKET), STATE_SOCKET },
	{ "_?wait\\w*|_try_wait|_?communicate\\w*", "subprocess\\.py", ANY_PAUSE | OVER(CHILD),
	  STATE_CHILD },

	/* A pool's idle workers queue up for the lock under which one of them reads. */
	{ NULL, PROCESSES "(connection|synchronize|popen_\\w+)\\.py", OVER_ANY, STATE_UNCHANGED },
	{ "get", PROCESSES "queues\\.py", READ_OR_LOCK, STATE_QUEUE, RULE_TAKES_WORK },
	{ "put", PROCESSES "queues\\.py", READ_OR_LOCK, STATE_QUEUE },
	{ "join", PROCESSES "process\\.py", ANY_READ | OVER(CHILD), STATE_CHILD, RULE_JOINS },
	{ "worker", PROCESSES "pool\\.py", OVER(QUEUE), STATE_QUEUE, RULE_IDLE },
	{ "worker", PROCESSES "pool\\.py", OVER_ANY, STATE_UNCHANGED, RULE_RUNS_WORK },
	{ "receive|_recv", PROCESSES "pool\\.py", READ_OR_LOCK | OVER(QUEUE), STATE_QUEUE,
	  RULE_IDLE | RULE_ANY_DEPTH },
	{ "_handle_tasks", PROCESSES "pool\\.py", ANY_LOCK | OVER(QUEUE), STATE_QUEUE, RULE_IDLE },
	{ "wait|next|__next__|join", PROCESSES "pool\\.py", OVER(CONDITION) | OVER(THREAD),
	  STATE_CHILD, RULE_JOINS },
	{ "main", PROCESSES "(resource_tracker|forkserver)\\.py", ANY_READ, STATE_UNCHANGED,
	  RULE_IDLE },

	/* Event loops and servers. */
	{ "_run_once", "asyncio/base_events\\.py", ANY_POLL, STATE_POLL, RULE_IDLE },
	{ "_do_waitpid", "asyncio/unix_events\\.py", OVER(CHILD), STATE_CHILD, RULE_IDLE },
	{ "serve_forever|handle_request", "socketserver\\.py", ANY_POLL, STATE_SOCKET, RULE_IDLE },
	/* It waits for the next request on a connection. */
	{ "handle_one_request|handle",
	  "http/server\\.py|wsgiref/simple_server\\.py|django/core/servers/basehttp\\.py",
	  OVER(SOCKET), STATE_SOCKET, RULE_IDLE },
	{ "run", "gevent/hub\\.py|eventlet/hubs/hub\\.py", ANY_POLL, STATE_POLL, RULE_IDLE },
	{ "do_poll|wait", "eventlet/hubs/\\w+\\.py", ANY_PAUSE, STATE_UNCHANGED, RULE_IDLE },
	{ "get_events", "trio/_core/_io_epoll\\.py", ANY_POLL, STATE_POLL, RULE_IDLE },
	{ "_work", "trio/_core/_thread_cache\\.py", ANY_LOCK, STATE_QUEUE,
	  RULE_IDLE | RULE_INNERMOST },
	{ "doPoll|doSelect", "twisted/internet/\\w+reactor\\.py", ANY_POLL, STATE_POLL, RULE_IDLE },
	{ "sleep|wait_for_signals", "gunicorn/arbiter\\.py",
	  READ_OR_LOCK | OVER(SLEEP) | OVER(QUEUE), STATE_UNCHANGED, RULE_IDLE },
	{ "wait|run|wait_for_and_dispatch_events", "gunicorn/workers/(sync|gthread)\\.py",
	  ANY_POLL | OVER(THREAD), STATE_UNCHANGED, RULE_IDLE },
	{ "run|pause", "uvicorn/supervisors/\\w+\\.py", OVER(CONDITION), STATE_UNCHANGED,
	  RULE_IDLE },
	{ "pong", "uvicorn/supervisors/multiprocess\\.py", ANY_READ, STATE_UNCHANGED, RULE_IDLE },
	{ "tick", "django/utils/autoreload\\.py", OVER(SLEEP), STATE_SLEEP, RULE_IDLE },
	{ "poll|_poll|create_loop", "kombu/(utils/eventio|asynchronous/hub)\\.py", ANY_PAUSE,
	  STATE_UNCHANGED, RULE_IDLE },
	{ 0 },
};

static const struct wait_rule native_rules[] = {
	/* A lock is a semaphore or a condition variable, depending on the build. */
	{ "PyThread_acquire_lock(_timed)?|_PyMutex_LockTimed", NULL, ANY_LOCK, STATE_LOCK },
	{ "time_sleep", NULL, ANY_POLL, STATE_SLEEP },
	{ "sock_call_ex", NULL, OVER(POLL), STATE_SOCKET },
	{ "sock_accept", NULL, OVER(SOCKET), STATE_SOCKET, RULE_IDLE },
	{ NULL, "_ssl\\.cpython-.*", OVER(POLL), STATE_SOCKET },
	{ NULL, "_queue\\.cpython-.*", ANY_LOCK, STATE_QUEUE, RULE_TAKES_WORK },
	{ "_queue_SimpleQueue_get(_impl)?", NULL, ANY_LOCK, STATE_QUEUE, RULE_TAKES_WORK },
	/* uvloop has libuv inside it, and may be stripped. */
	{ NULL, "loop\\.cpython-.*", ANY_POLL, STATE_POLL, RULE_IDLE },
	{ 0 },
};

const struct wait_rules python_wait_rules = { script_rules, native_rules };
