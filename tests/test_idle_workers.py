"""Real job queues and event loops: with one job stuck, that is the only wait that is not idle."""
import contextlib
import subprocess

import pytest
from harness import SYSTEM_PYTHON, dump, environment, started, wait_for

pytestmark = pytest.mark.slow

TRIO = """import time, trio
def stuck(): time.sleep(999)
async def main():
    async with trio.open_nursery() as tasks:
        tasks.start_soon(trio.to_thread.run_sync, stuck)
        await trio.sleep(0.1)
        await trio.to_thread.run_sync(int)
trio.run(main)
"""

CELERY = """import os, time, celery
app = celery.Celery(broker="redis+socket://" + os.environ["REDIS_SOCKET"])
@app.task
def stuck(): time.sleep(999)
celery.signals.worker_ready.connect(lambda **_: stuck.delay(), weak=False)
"""

SIDEKIQ = """class Job
  include Sidekiq::Worker
  def stuck = sleep(999)
  def perform = stuck
end
Job.perform_async
"""


@pytest.fixture
def redis(tmp_path):
    """Its socket. Debian's redis-server is this link, in a package that also starts a service."""
    program, socket = tmp_path / "redis-server", tmp_path / "r"
    program.symlink_to("/usr/bin/redis-check-rdb")
    with started(program, "--port", 0, "--unixsocket", socket, "--save", "",
                 stdout=subprocess.DEVNULL):
        wait_for(socket.exists)
        yield socket


def assert_only_the_job_waits(*command, idle_at_least, **options):
    """A thread may be caught at its periodic work, so this looks until all are at rest."""
    busy = []

    def is_at_rest():
        threads = dump(process.pid, "--children")
        busy[:] = [(thread["waits_for"], [frame["function"] for frame in thread["frames"]])
                   for thread in threads if not thread["idle"]]
        return len(threads) > idle_at_least and len(busy) == 1 and busy[0][0] == "sleep" and \
            any(name.endswith("stuck") for name in busy[0][1])

    with started(*command, stdout=subprocess.DEVNULL, **options) as process:
        with contextlib.suppress(TimeoutError):
            wait_for(is_at_rest)
            return
    pytest.fail(f"these are not idle: {busy}")


def test_trio():
    assert_only_the_job_waits(SYSTEM_PYTHON, "-c", TRIO, idle_at_least=2)


@pytest.mark.parametrize("pool,idle", [("prefork", 2), ("threads", 1)])
def test_celery(tmp_path, redis, pool, idle):
    (tmp_path / "jobs.py").write_text(CELERY)
    assert_only_the_job_waits(SYSTEM_PYTHON, "-m", "celery", "-A", "jobs", "worker", "-c", 2,
                              "-P", pool, "--without-mingle", idle_at_least=idle, cwd=tmp_path,
                              env=environment(REDIS_SOCKET=str(redis)))


def test_sidekiq(tmp_path, redis):
    (tmp_path / "job.rb").write_text(SIDEKIQ)
    assert_only_the_job_waits("/usr/bin/ruby", "/usr/bin/sidekiq", "-r", tmp_path / "job.rb",
                              "-c", 3, idle_at_least=5,
                              env=environment(REDIS_URL=f"unix://{redis}"))
