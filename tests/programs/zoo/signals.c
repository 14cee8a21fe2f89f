/* Sleeps until a signal comes. If one is handled without ending the sleep, it hangs. */
#include <signal.h>
#include <sys/time.h>

#include "zoo.h"

static volatile sig_atomic_t handled;

static void on_alarm(int number)
{
	handled++;
}

static void sleep_until_alarm(void)
{
	sigset_t none;

	sigemptyset(&none);
	handled = 0;
	setitimer(ITIMER_REAL, &(struct itimerval){ .it_value = { 0, 2000 } }, NULL);
	ZOO_CHECK(sigsuspend(&none) < 0 && errno == EINTR && handled == 1);
}

int main(void)
{
	sigset_t alarm_only;

	sigemptyset(&alarm_only);
	sigaddset(&alarm_only, SIGALRM);
	sigprocmask(SIG_BLOCK, &alarm_only, NULL);
	signal(SIGALRM, on_alarm);
	return zoo_run(sleep_until_alarm);
}
