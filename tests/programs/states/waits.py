"""A thread for each kind of wait. A function is named for its state, after "idle_" if idle."""
import asyncio
import concurrent.futures
import fcntl
import multiprocessing
import os
import queue
import select
import socket
import socketserver
import subprocess
import sys
import tempfile
import threading
import time

LONG = 3600
held, held_again = threading.Lock(), threading.RLock()
children = []


def listener():
    return socket.create_server(("127.0.0.1", 0))


def connection(timeout=None):
    server = listener()
    client = socket.create_connection(server.getsockname(), timeout)
    return server, client


def start_child(**options):
    children.append(subprocess.Popen(["cat"], stdin=subprocess.PIPE, **options))
    return children[-1]


def lock_plain():
    with held:
        pass


def lock_with_timeout():
    held.acquire(timeout=LONG)


def lock_reentrant():
    with held_again:
        pass


def lock_semaphore():
    threading.Semaphore(0).acquire()


def lock_file():
    with tempfile.NamedTemporaryFile() as one, open(one.name) as other:
        fcntl.flock(one, fcntl.LOCK_EX)
        fcntl.flock(other, fcntl.LOCK_EX)


def socket_blocking():
    server, client = connection()
    client.recv(1)


def socket_with_timeout():
    server, client = connection(LONG)
    client.recv(1)


def socket_as_file():
    server, client = connection(LONG)
    client.makefile().readline()


def socket_unix():
    one, other = socket.socketpair()
    one.recv(1)


def socket_full():
    one, other = socket.socketpair()
    one.sendall(bytes(1 << 24))


def sleep_plain():
    time.sleep(LONG)


def child_wait():
    start_child().wait()


def child_wait_with_timeout():
    start_child().wait(LONG)


def child_output():
    child = start_child(stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    keep_open = os.dup(child.stdin.fileno())
    child.communicate()
    os.close(keep_open)


def pipe_read():
    os.read(os.pipe()[0], 1)


def pipe_terminal():
    os.read(os.openpty()[1], 1)


def queue_full():
    full = queue.Queue(1)
    full.put(1)
    full.put(2)


def condition_plain():
    condition = threading.Condition()
    with condition:
        condition.wait()


def condition_event():
    threading.Event().wait()


def thread_future():
    concurrent.futures.Future().result()


def poll_select():
    select.select([os.pipe()[0]], [], [])


def idle_queue():
    queue.Queue().get()


def idle_queue_simple():
    queue.SimpleQueue().get()


def idle_queue_of_processes():
    multiprocessing.Queue().get()


def idle_socket_accept():
    listener().accept()


def idle_socket_server():
    socketserver.TCPServer(("127.0.0.1", 0), None).serve_forever(LONG)


def idle_poll_asyncio():
    asyncio.run(asyncio.sleep(LONG))


def thread_join():
    threading.main_thread().join()


def main():
    held.acquire()
    held_again.acquire()
    states = "lock socket sleep child pipe queue condition thread poll idle".split()
    for name, function in list(globals().items()):
        if "_" in name and name.split("_")[0] in states:
            threading.Thread(target=function, name=name, daemon=True).start()
    timer = threading.Timer(LONG, print)
    timer.daemon = True
    timer.start()
    pool = concurrent.futures.ThreadPoolExecutor(3)
    list(pool.map(time.sleep, [0.01] * 3))
    print("ready", flush=True)
    sys.stdin.read()
    os._exit(0)


main()
