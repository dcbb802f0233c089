"""Drives headless Chromium through its debugging pipe."""
import base64
import contextlib
import json
import os
import subprocess
from pathlib import Path


class Page:
    def __init__(self, commands, answers):
        self.commands, self.answers = commands, answers
        self.events, self.sent, self.unread = [], 0, b""
        self.session = {}
        target = self.call("Target.createTarget", url="about:blank")["targetId"]
        self.session = self.call("Target.attachToTarget", targetId=target, flatten=True)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")
        self.call("Emulation.setDeviceMetricsOverride", width=1300, height=1500,
                  deviceScaleFactor=1, mobile=False)

    def receive(self):
        while b"\0" not in self.unread:
            more = os.read(self.answers, 1 << 20)
            assert more, "Chromium has ended"
            self.unread += more
        text, self.unread = self.unread.split(b"\0", 1)
        self.events.append(json.loads(text))
        return self.events[-1]

    def call(self, method, **params):
        self.sent += 1
        os.write(
            self.commands,
            json.dumps({"id": self.sent, "method": method, "params": params, **self.session
                        }).encode() + b"\0")
        while (answer := self.receive()).get("id") != self.sent:
            pass
        return answer["result"]

    def open(self, path):
        self.events.clear()
        self.call("Page.navigate", url=Path(path).resolve().as_uri())
        while not self.seen("Page.loadEventFired"):
            self.receive()

    def seen(self, method):
        return [event["params"] for event in self.events if event.get("method") == method]

    def errors(self):
        return [
            *self.seen("Runtime.exceptionThrown"), *self.seen("Log.entryAdded"),
            *self.seen("Runtime.consoleAPICalled")]

    def value(self, expression):
        return self.call("Runtime.evaluate", expression=expression,
                         returnByValue=True)["result"].get("value")

    def drag(self, selector, start, end):
        """Drags the mouse across an element. The ends are fractions of the element's width."""
        box = self.value(
            "(e => (e.scrollIntoView({block: 'center'}), e.getBoundingClientRect().toJSON()))"
            f"(document.querySelector('{selector}'))"
        )
        for kind, share, buttons in (("Moved", start, 0), ("Pressed", start, 1), ("Moved", end, 1),
                                     ("Released", end, 0)):
            self.call("Input.dispatchMouseEvent", type=f"mouse{kind}",
                      x=box["x"] + share * box["width"], y=box["y"] + 5, button="left"
                      if buttons or kind == "Released" else "none", buttons=buttons, clickCount=1)

    def screenshot(self, path):
        Path(path).write_bytes(
            base64.b64decode(
                self.call("Page.captureScreenshot", captureBeyondViewport=True)["data"]))


@contextlib.contextmanager
def browser():
    flags = [
        "--headless", "--disable-gpu", "--disable-quic", "--no-first-run",
        "--disable-background-networking", "--disable-component-update", "--disable-sync",
        "--user-data-dir=profile", "--remote-debugging-pipe",
        *(["--no-sandbox"] if os.geteuid() == 0 else [])]
    with subprocess.Popen(["sh", "-c", 'exec chromium "$@" 3<&0 4>&1 >/dev/null 2>&1', "-", *flags],
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as chromium:
        try:
            yield Page(chromium.stdin.fileno(), chromium.stdout.fileno())
        finally:
            chromium.terminate()
