"""`jsr serve` as a user starts it, and plain requests to it."""

import http.client
import json
import os
import signal
import subprocess
import sys
import time
from urllib.parse import quote, urlsplit

from tests.helpers import ROOT

PATIENCE = 120  # Seconds. Only a failing test waits so long.


class Server:
    def __init__(self, folder):
        self.folder = folder
        command = [sys.executable, "-m", "jsr", "serve", "--port=0", "--no-browser"]
        env = os.environ | {"TMPDIR": str(folder)}
        self.process = subprocess.Popen(command, cwd=ROOT, env=env, stdout=subprocess.PIPE, text=True)
        self.address = self.process.stdout.readline().split()[-1]
        self.port = urlsplit(self.address).port

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop(signal.SIGTERM)

    def stop(self, kind):
        """The worker shares the pipe, so this also waits for its end."""
        self.process.send_signal(kind)
        if not self.process.stdout.closed:
            self.process.communicate(timeout=PATIENCE)

    def request(self, method, path, body=None, headers=()):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)
        try:
            connection.request(method, path, body, dict(headers))
            response = connection.getresponse()
            response.body = response.read()
            return response
        finally:
            connection.close()

    def json(self, method, path, body=None):
        response = self.request(method, f"/api/{path}", body and json.dumps(body))
        assert response.status == 200, response.body
        return json.loads(response.body)

    def add(self, files):
        """Names with their bytes, as one drop."""
        drop = self.json("POST", "drops")["drop"]
        for name, content in files.items():
            assert self.request("PUT", f"/api/drops/{drop}?name={quote(name)}", content).status == 200
        return self.json("POST", f"drops/{drop}")

    def state_once(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not condition(state := self.json("GET", "state")):
            assert time.monotonic() < deadline, state
            time.sleep(0.02)  # Between two looks, as the page does.
        return state

    def finished(self):
        return self.state_once(lambda state: not {"waiting", "working"} & {each["status"] for each in state["items"]})
