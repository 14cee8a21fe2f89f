"""Starts and loads the web applications of tests/programs/planted.

Each has one costly line, marked `# planted`, which only its slow route reaches:

    with serving(RAILS, tmp_path, workers=2) as server, loaded(server):
        ...  # server.pid, server.workers, RAILS.planted

`python3 tests/planted.py rails|django [WORKERS]` does the same until it is interrupted.
"""
import contextlib
import http.client
import itertools
import os
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from dataclasses import dataclass
from pathlib import Path

from harness import PROGRAMS, SYSTEM_PYTHON, TIMEOUT, checked, environment, marked_line, started

PLANTED = PROGRAMS / "planted"


@dataclass(frozen=True)
class Application:
    folder: Path
    planted_file: str
    ordinary_routes: tuple
    slow_route: str
    # The requests for ordinary routes between two for the slow one.
    ordinary_requests: int

    @property
    def planted_line(self):
        return marked_line(self.folder / self.planted_file, "planted")

    @property
    def planted(self):
        """The line as outputs name it, such as `order.rb:7`."""
        return f"{Path(self.planted_file).name}:{self.planted_line}"

    def mixed_routes(self):
        ordinary = itertools.islice(itertools.cycle(self.ordinary_routes), self.ordinary_requests)
        return [self.slow_route, *ordinary]


RAILS = Application(PLANTED / "rails_shop", "app/models/order.rb",
                    ("/products", "/products/7", "/products/search?q=oak"), "/reports/sales", 120)
DJANGO = Application(PLANTED / "django_blog", "blog/models.py",
                     ("/", "/articles/7", "/search?q=astro"), "/contacts", 270)


@dataclass
class Server:
    application: Application
    pid: int
    port: int

    @property
    def workers(self):
        """The pids that serve requests: the master's children, or the only process."""
        tasks = Path(f"/proc/{self.pid}/task").glob("*/children")
        return [int(pid) for task in tasks for pid in task.read_text().split()] or [self.pid]

    def get(self, route):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=TIMEOUT)
        with contextlib.closing(connection):
            connection.request("GET", route)
            response = connection.getresponse()
            body = response.read()
        assert response.status == 200, (route, response.status, body)
        return body


def puma(port, workers):
    cluster = ["--workers", workers, "--preload"] if workers else []
    return ["/usr/bin/puma", "--environment", "production", "--threads", "4:4", *cluster,
            "--bind", f"tcp://127.0.0.1:{port}"]


def gunicorn(port, workers):
    return ["/usr/bin/gunicorn", "--workers", workers or 1, "--timeout", TIMEOUT,
            "--bind", f"127.0.0.1:{port}", "blog.wsgi"]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def await_serving(server, process, workers, log):
    deadline = time.monotonic() + TIMEOUT
    while True:
        assert process.poll() is None and time.monotonic() < deadline, log.read_text()
        with contextlib.suppress(ConnectionRefusedError):
            server.get(server.application.ordinary_routes[0])
            if len(server.workers) >= workers:
                return
        time.sleep(0.1)


@contextlib.contextmanager
def serving(application, data_folder, workers=0):
    """The application, once it has served each route. It writes only in `data_folder`.

    Without `workers`, Puma is in single mode, and gunicorn has a master and one worker.
    """
    port, log = free_port(), data_folder / "server.log"
    options = {"cwd": application.folder, "env": environment(DATA_FOLDER=str(data_folder))}
    if (application.folder / "config.ru").exists():
        command = puma(port, workers)
    else:
        checked(SYSTEM_PYTHON, "seed.py", **options)
        command = gunicorn(port, workers)
    with log.open("w") as output, \
            started(*command, stdout=output, stderr=subprocess.STDOUT, **options) as process:
        server = Server(application, process.pid, port)
        await_serving(server, process, workers, log)
        for route in (*application.ordinary_routes * max(workers, 1), application.slow_route):
            server.get(route)
        yield server


@contextlib.contextmanager
def loaded(server, clients=2, routes=None):
    """Keeps the server busy with the mixed load, or with `routes`. Every request must succeed."""
    routes = routes or server.application.mixed_routes()
    stop, failures = threading.Event(), []

    def request_in_turn(first):
        try:
            for route in itertools.islice(itertools.cycle(routes), first, None):
                if stop.is_set():
                    return
                server.get(route)
        except Exception as failure:
            failures.append(failure)

    threads = [threading.Thread(target=request_in_turn, args=(n * len(routes) // clients,))
               for n in range(clients)]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stop.set()
        for thread in threads:
            thread.join()
    assert not failures


def main(name, workers="0"):
    application = {"rails": RAILS, "django": DJANGO}[name]
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with contextlib.suppress(KeyboardInterrupt), tempfile.TemporaryDirectory() as folder, \
            serving(application, Path(folder), int(workers)) as server, loaded(server):
        print(f"pid {server.pid}, workers {server.workers}, port {server.port}; "
              f"`kill {os.getpid()}` stops it", flush=True)
        signal.pause()


if __name__ == "__main__":
    main(*sys.argv[1:])
