"""Headless Chromium, driven over a pair of pipes, for the tests of any report."""

import base64
import json
import os
import select
import shutil
import subprocess
import tempfile
from contextlib import contextmanager

from conftest import unavailable

_OPTIONS = (
    "--headless --no-sandbox --disable-gpu --disable-background-networking --disable-component-update "
    "--remote-debugging-pipe"
)


class Page:
    """An open page, with all that it has asked for and complained of."""

    def __init__(self, process, path, width):
        self._process, self._buffer, self._count, self._session, self._events = process, b"", 0, {}, []
        target = self._call("Target.createTarget", url="about:blank")
        self._session = self._call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self._call(f"{domain}.enable")
        self._call("Emulation.setDeviceMetricsOverride", width=width, height=900, deviceScaleFactor=1, mobile=False)
        self._events.clear()
        self._call("Page.navigate", url=path.resolve().as_uri())
        while not self._seen("Page.loadEventFired"):
            self._events.append(self._receive())

    def run(self, script):
        """The value of some JavaScript, once any promise has settled."""
        reply = self._call("Runtime.evaluate", expression=script, awaitPromise=True, returnByValue=True)
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def picture(self):
        """A PNG of the window."""
        return base64.b64decode(self._call("Page.captureScreenshot")["data"])

    def printed(self):
        """A PDF, on the paper that the page asks for."""
        return base64.b64decode(self._call("Page.printToPDF", preferCSSPageSize=True, printBackground=True)["data"])

    @property
    def requests(self):
        urls = [event["request"]["url"] for event in self._seen("Network.requestWillBeSent")]
        return [url for url in urls if not url.startswith(("data:", "blob:"))]

    @property
    def errors(self):
        logged = [event["entry"] for event in self._seen("Log.entryAdded") if event["entry"]["level"] == "error"]
        printed = [event for event in self._seen("Runtime.consoleAPICalled") if event["type"] == "error"]
        return [*logged, *printed, *self._seen("Runtime.exceptionThrown")]

    def _seen(self, method):
        return [event["params"] for event in self._events if event.get("method") == method]

    def _call(self, method, **params):
        self._count += 1
        request = {"id": self._count, "method": method, "params": params, **self._session}
        self._process.stdin.write(json.dumps(request).encode() + b"\0")
        self._process.stdin.flush()
        while (reply := self._receive()).get("id") != self._count:
            self._events.append(reply)
        assert "error" not in reply, reply
        return reply["result"]

    def _receive(self):
        while b"\0" not in self._buffer:
            assert select.select([self._process.stdout], [], [], 180)[0], "the browser does not answer"
            data = os.read(self._process.stdout.fileno(), 1 << 20)
            assert data, "the browser has quit"
            self._buffer += data
        message, _, self._buffer = self._buffer.partition(b"\0")
        return json.loads(message)


@contextmanager
def opened(path, width=1400):
    program = shutil.which("chromium") or shutil.which("google-chrome")
    if not program or os.name != "posix":
        unavailable("Chromium is not installed")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        # The browser listens on descriptor 3, and answers on 4.
        shell = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh"]
        command = [*shell, program, *_OPTIONS.split(), f"--user-data-dir={profile}"]
        environment = os.environ | {"LD_PRELOAD": ""}  # It hangs under a sanitizer's runtime.
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment) as process:
            try:
                yield Page(process, path, width)
            finally:
                process.terminate()
