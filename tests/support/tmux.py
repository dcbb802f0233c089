"""A shell in a tmux server of our own, to use a full-screen program as a person would."""
import contextlib
import os
import shlex
import tempfile
import time

from harness import run

PROMPT = "ready>"


class Tmux:
    def __init__(self, socket):
        self.socket = socket

    def __call__(self, *arguments, **options):
        return run("tmux", "-u", "-S", self.socket, "-f", "/dev/null", *arguments, **options).stdout

    def type(self, *words, redirection=""):
        self("send-keys", "-l", f"{shlex.join(map(str, words))} {redirection}\n")

    def press(self, key):
        self("send-keys", key)

    def resize(self, columns, rows):
        self("resize-window", "-x", columns, "-y", rows)

    def screen(self):
        return self("capture-pane", "-p")

    def history(self):
        return self("capture-pane", "-p", "-J", "-S", "-")

    def value(self, name):
        return self("display-message", "-p", f"#{{{name}}}").strip()

    def is_full_screen(self):
        return self.value("alternate_on") == "1"

    def wait_until(self, condition):
        """Returns the first screen that meets the condition."""
        deadline = time.monotonic() + 60
        while not condition(screen := self.screen()):
            assert time.monotonic() < deadline, screen
            time.sleep(0.05)
        return screen

    def wait_for(self, *texts):
        return self.wait_until(lambda screen: all(text in screen for text in texts))

    def wait_for_prompt(self):
        self.wait_until(lambda screen: screen.rstrip().endswith(PROMPT))


@contextlib.contextmanager
def shell():
    """Yields a Tmux of 80 by 24. Its shell has no line editor, which would mend the tty's modes."""
    with tempfile.TemporaryDirectory() as folder:
        tmux = Tmux(f"{folder}/socket")
        tmux("new-session", "-d", "-x", 80, "-y", 24, "-c", os.getcwd(), "env", f"PS1={PROMPT} ",
             "HISTFILE=", f"PATH={os.environ['PATH']}", "bash", "--norc", "--noediting")
        try:
            tmux.wait_for_prompt()
            yield tmux
        finally:
            tmux("kill-server", status=None)
