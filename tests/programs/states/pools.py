"""Each kind of pool sleeps for a moment in one worker. All other threads are idle meanwhile."""
import concurrent.futures
import http.client
import http.server
import multiprocessing
import multiprocessing.dummy
import threading
import time

if __name__ == "__main__":
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), http.server.BaseHTTPRequestHandler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    silent_client = http.client.HTTPConnection(*server.server_address)
    silent_client.connect()
    with multiprocessing.Pool(3) as processes, multiprocessing.dummy.Pool(3) as threads, \
            concurrent.futures.ProcessPoolExecutor(3) as executor:
        processes.map(time.sleep, [0.5])
        threads.map(time.sleep, [0.5])
        executor.submit(time.sleep, 0.5).result()
