/* What Ruby's core methods and its common servers wait for. See recording/state/rules.h. */
#include "runtime/ruby/waits.h"
#include "recording/state/rules.h"

/* A thread sleeps on its own condition variable, or in poll() if it also takes the signals. */
#define ANY_SLEEP (OVER(CONDITION) | OVER(POLL) | OVER(PIPE) | OVER(OTHER))
#define ANY_READ (ANY_SLEEP | OVER(SOCKET))

static const struct wait_rule script_rules[] = {
	{ "Kernel[.#]sleep", NULL, ANY_SLEEP, STATE_SLEEP, RULE_INNERMOST },
	{ "(Thread::)?Mutex#(lock|synchronize)|Monitor#(mon_)?(enter|synchronize)", NULL, ANY_SLEEP,
	  STATE_LOCK, RULE_INNERMOST },
	{ "(Thread::)?(Mutex#sleep|ConditionVariable#wait)|Monitor#wait_for_cond", NULL, ANY_SLEEP,
	  STATE_CONDITION },
	{ NULL, "monitor\\.rb", OVER_ANY, STATE_UNCHANGED },
	{ "(Thread::)?(Sized)?Queue#(pop|shift|deq)|Ractor(::Port)?[.#](receive|recv)", NULL,
	  ANY_SLEEP, STATE_QUEUE, RULE_TAKES_WORK },
	{ "(Thread::)?SizedQueue#(push|<<|enq)", NULL, ANY_SLEEP, STATE_QUEUE },
	{ "Thread#(join|value)|Ractor#(take|join|value)", NULL, ANY_SLEEP, STATE_THREAD,
	  RULE_JOINS },
	{ "Process(::Status)?[.#]wait(pid)?2?|Kernel[.#](system|`)", NULL, ANY_SLEEP | OVER(CHILD),
	  STATE_CHILD, RULE_INNERMOST },
	{ "Process[.#]waitall", NULL, ANY_SLEEP | OVER(CHILD), STATE_CHILD, RULE_JOINS },
	{ "(TCPServer|UNIXServer|Socket)#_*(sys)?accept", NULL, ANY_READ, STATE_SOCKET, RULE_IDLE },
	{ "((Basic|IP|TCP|UDP|UNIX)?Socket|Addrinfo|OpenSSL::SSL::SSLSocket)[.#]\\w+|"
	  "(PG::Connection|Mysql2::Client|Trilogy)#\\w+",
	  NULL, ANY_SLEEP, STATE_SOCKET, RULE_INNERMOST },
	/* These wait on the thread's condition variable too, where threads share a native one. */
	{ "IO[.#]\\w+", NULL, OVER(CONDITION), STATE_POLL, RULE_INNERMOST },
	{ NULL, "net/protocol\\.rb|socket\\.rb", OVER(POLL), STATE_SOCKET },
	{ "NIO::Selector#select", NULL, ANY_SLEEP, STATE_POLL, RULE_IDLE | RULE_INNERMOST },

	/* Servers and pools. */
	{ "spawn_thread|wait_until_not_full|wait_for_less_busy_worker", "puma/thread_pool\\.rb",
	  OVER(CONDITION), STATE_QUEUE, RULE_IDLE },
	{ "handle_servers", "puma/server\\.rb", OVER(POLL), STATE_POLL, RULE_IDLE },
	/* These two wait for the next request on a connection. */
	{ "reset", "puma/client\\.rb", OVER(POLL), STATE_SOCKET, RULE_IDLE },
	{ "run", "webrick/httpserver\\.rb", OVER(POLL), STATE_SOCKET, RULE_IDLE },
	{ "run", "puma/(single|cluster|cluster/worker)\\.rb",
	  ANY_READ | OVER(THREAD) | OVER(QUEUE) | OVER(SLEEP), STATE_UNCHANGED, RULE_IDLE },
	{ "master_sleep|worker_loop", "(unicorn|pitchfork)/http_server\\.rb", OVER(POLL),
	  STATE_POLL, RULE_IDLE },
	{ "start", "webrick/server\\.rb", OVER(POLL), STATE_POLL, RULE_IDLE },
	{ "create_worker", "concurrent/executor/ruby_thread_pool_executor\\.rb", OVER(QUEUE),
	  STATE_QUEUE, RULE_IDLE },
	{ "run_task", "concurrent/executor/ruby_thread_pool_executor\\.rb", OVER_ANY,
	  STATE_UNCHANGED, RULE_RUNS_WORK },
	{ "process_tasks", "concurrent/executor/timer_set\\.rb", OVER(CONDITION), STATE_SLEEP,
	  RULE_IDLE | RULE_ANY_DEPTH },
	{ "retrieve_work", "sidekiq/fetch\\.rb", ANY_READ, STATE_QUEUE,
	  RULE_IDLE | RULE_ANY_DEPTH },
	{ "run|launch", "sidekiq/cli\\.rb", ANY_READ, STATE_UNCHANGED, RULE_IDLE },
	{ 0 },
};

const struct wait_rules ruby_wait_rules = { script_rules };
