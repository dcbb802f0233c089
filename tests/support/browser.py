"""Drives a headless browser with real input events. $WEAVE_BROWSER=firefox chooses Firefox."""
import base64
import contextlib
import json
import os
import socket
import subprocess
from pathlib import Path

from harness import wait_until

# The keys that are no characters: each has its code in Windows, and its character in WebDriver.
KEYS = {
    "Tab": (9, "\ue004"), "Enter": (13, "\ue006"), "Escape": (27, "\ue00c"),
    "ArrowLeft": (37, "\ue012"), "ArrowUp": (38, "\ue013"), "ArrowRight": (39, "\ue014"),
    "ArrowDown": (40, "\ue015"), "Shift": (16, "\ue008"), "Control": (17, "\ue009")}


class Chromium:
    """Speaks the DevTools protocol through a pipe."""

    def __init__(self, commands, answers):
        self.commands, self.answers = commands, answers
        self.events, self.sent, self.unread = [], 0, b""
        self.session, self.buttons, self.url = {}, 0, None
        target = self.call("Target.createTarget", url="about:blank")["targetId"]
        self.session = self.call("Target.attachToTarget", targetId=target, flatten=True)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")
        self.call("Emulation.setFocusEmulationEnabled", enabled=True)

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
        message = {"id": self.sent, "method": method, "params": params, **self.session}
        os.write(self.commands, json.dumps(message).encode() + b"\0")
        while (answer := self.receive()).get("id") != self.sent:
            pass
        return answer["result"]

    def seen(self, method):
        return [event["params"] for event in self.events if event.get("method") == method]

    def load(self, url):
        self.url = url.split("#")[0]
        for each in ("about:blank", url):
            self.events.clear()
            self.call("Page.navigate", url=each)
            while not self.seen("Page.loadEventFired"):
                self.receive()

    def take(self, *methods):
        taken = [params for method in methods for params in self.seen(method)]
        self.events = [event for event in self.events if event.get("method") not in methods]
        return taken

    def errors(self):
        """These and the requests are those since the last call."""
        return self.take("Runtime.exceptionThrown", "Log.entryAdded", "Runtime.consoleAPICalled")

    def requests(self):
        urls = [sent["request"]["url"] for sent in self.take("Network.requestWillBeSent")]
        return [url for url in urls if url != self.url]

    def value(self, expression):
        answer = self.call("Runtime.evaluate", expression=expression, returnByValue=True,
                           awaitPromise=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def resize(self, width, height, scale=1):
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height,
                  deviceScaleFactor=scale, mobile=False)

    def mouse(self, action, x, y):
        """The action is "move", "down" or "up"."""
        kind = {"move": "mouseMoved", "down": "mousePressed", "up": "mouseReleased"}[action]
        self.buttons = {"down": 1, "up": 0}.get(action, self.buttons)
        self.call("Input.dispatchMouseEvent", type=kind, x=x, y=y, buttons=self.buttons,
                  button="left" if self.buttons or action == "up" else "none", clickCount=1)

    def wheel(self, x, y, pixels, modifier=None):
        self.call("Input.dispatchMouseEvent", type="mouseWheel", x=x, y=y, deltaX=0, deltaY=pixels,
                  modifiers={None: 0, "Control": 2, "Shift": 8}[modifier])

    def key(self, key):
        text = {"Enter": "\r"}.get(key, "" if key in KEYS else key)
        code = KEYS[key][0] if key in KEYS else 0
        self.call("Input.dispatchKeyEvent", type="keyDown", key=key, text=text,
                  windowsVirtualKeyCode=code)
        self.call("Input.dispatchKeyEvent", type="keyUp", key=key, windowsVirtualKeyCode=code)

    def screenshot(self):
        return base64.b64decode(self.call("Page.captureScreenshot")["data"])


class Firefox:
    """Speaks Marionette, in which a message is its length, a colon and JSON."""

    def __init__(self, connection):
        self.stream, self.sent = connection.makefile("rwb"), 0
        self.receive()
        self.call("WebDriver:NewSession", timeouts={"script": 120_000})

    def receive(self):
        length = b""
        while (byte := self.stream.read(1)) != b":":
            assert byte, "Firefox has ended"
            length += byte
        return json.loads(self.stream.read(int(length)))

    def call(self, command, **params):
        self.sent += 1
        message = json.dumps([0, self.sent, command, params]).encode()
        self.stream.write(b"%d:%s" % (len(message), message))
        self.stream.flush()
        _, _, error, result = self.receive()
        assert error is None, error
        return result.get("value")

    def ask_console(self, script):
        self.call("Marionette:SetContext", value="chrome")
        result = self.call("WebDriver:ExecuteScript", script=script, args=[])
        self.call("Marionette:SetContext", value="content")
        return result

    def load(self, url):
        self.call("WebDriver:Navigate", url="about:blank")
        self.call("WebDriver:Navigate", url=url)

    def errors(self):
        return self.ask_console("""
            const messages = Services.console.getMessageArray();
            Services.console.reset();
            return messages.filter(each => each.logLevel === each.error).map(each => each.message)
                .filter(text => text.includes('file://'));""")

    def requests(self):
        return self.value("performance.getEntriesByType('resource').map(entry => entry.name)")

    def value(self, expression):
        return self.call("WebDriver:ExecuteScript", script=f"return {expression}", args=[])

    def resize(self, width, height):
        frame = self.value("[outerWidth - innerWidth, outerHeight - innerHeight]")
        self.call("WebDriver:SetWindowRect", width=width + frame[0], height=height + frame[1])

    def act(self, kind, *actions):
        self.call("WebDriver:PerformActions",
                  actions=[{"type": kind, "id": kind, "actions": actions}])

    def mouse(self, action, x, y):
        press = {"type": f"pointer{action.title()}", "button": 0}
        self.act("pointer", {"type": "pointerMove", "x": x, "y": y} if action == "move" else press)

    def wheel(self, x, y, pixels, modifier=None):
        if modifier:
            self.act("key", {"type": "keyDown", "value": KEYS[modifier][1]})
        self.act("wheel", {"type": "scroll", "x": x, "y": y, "deltaX": 0, "deltaY": pixels})
        if modifier:
            self.act("key", {"type": "keyUp", "value": KEYS[modifier][1]})

    def key(self, key):
        value = KEYS[key][1] if key in KEYS else key
        self.act("key", {"type": "keyDown", "value": value}, {"type": "keyUp", "value": value})

    def screenshot(self):
        return base64.b64decode(self.call("WebDriver:TakeScreenshot", full=False))


@contextlib.contextmanager
def chromium(profile):
    flags = [
        "--headless", "--disable-gpu", "--disable-quic", "--no-first-run",
        "--disable-background-networking", "--disable-component-update", "--disable-sync",
        f"--user-data-dir={profile}", "--remote-debugging-pipe",
        *(["--no-sandbox"] if os.geteuid() == 0 else [])]
    with subprocess.Popen(["sh", "-c", 'exec chromium "$@" 3<&0 4>&1 >/dev/null 2>&1', "-", *flags],
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            yield Chromium(process.stdin.fileno(), process.stdout.fileno())
        finally:
            process.terminate()


@contextlib.contextmanager
def firefox(profile):
    # With port 0, Firefox takes a free one and writes its number in the profile.
    Path(profile, "user.js").write_text(
        'user_pref("marionette.port", 0);\nuser_pref("network.dns.disabled", true);\n'
        'user_pref("network.proxy.type", 0);\n')
    port = Path(profile, "MarionetteActivePort")
    command = ["firefox-esr", "--headless", "--offline", "--marionette",
               "--remote-allow-system-access", "--profile", profile]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL,
                          env=os.environ | {"HOME": str(profile)}) as process:
        try:
            wait_until(lambda: port.exists() and port.read_text())
            with socket.create_connection(("127.0.0.1", int(port.read_text()))) as connection:
                yield Firefox(connection)
        finally:
            process.terminate()


def browser(profile):
    """`profile` is an empty folder."""
    return firefox(profile) if os.environ.get("WEAVE_BROWSER") == "firefox" else chromium(profile)
