"""Starts a Jupyter kernel, prints its pid, and runs each JSON string that it reads as a cell."""
import json
import sys

from jupyter_client import KernelManager

manager = KernelManager(transport="ipc", ip=sys.argv[1])
manager.start_kernel(independent=False)
client = manager.client()
client.start_channels()
client.wait_for_ready()
print(manager.provisioner.pid, flush=True)
try:
    for line in sys.stdin:
        print(client.execute(json.loads(line), reply=True)["content"]["status"], flush=True)
finally:
    client.stop_channels()
    manager.shutdown_kernel(now=True)
