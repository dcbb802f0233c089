"""Uses an exported page as a reader does: by what is on the screen, with the mouse and the keys."""
import base64
import json
import re
import zlib
from pathlib import Path
from urllib.parse import parse_qs

from harness import run, wait_until

NS_IN = {"ns": 1, "µs": 1e3, "us": 1e3, "ms": 1e6, "s": 1e9}
ROW_HEIGHT, BAR_HEIGHT = 18, 16


def export(source, target, *flags):
    run("perf-weave", "export", "-i", source, "-o", target, *flags)
    return Path(target)


def page_data(path):
    packed = re.search(r'id="data"[^>]*>(.*?)</script>', Path(path).read_text())[1]
    return json.loads(zlib.decompress(base64.b64decode(packed)))


def ns_of(text):
    """Reads the first time in the text."""
    number, unit = re.search(r"([\d.]+) (ns|µs|us|ms|s)", text).groups()
    return float(number) * NS_IN[unit]


def find(selector, text=""):
    """The JavaScript for the first element that is shown and has this text in it."""
    return (f"[...document.querySelectorAll({json.dumps(selector)})].find(element => "
            f"element.checkVisibility() && element.textContent.includes({json.dumps(text)}))")


class Page:
    def __init__(self, browser):
        self.browser, self.value = browser, browser.value

    def open(self, path, fragment="", size=(1440, 1000)):
        assert self.browser.errors() == [] and self.browser.requests() == []
        self.browser.resize(*size)
        self.browser.mouse("move", 0, 0)
        self.browser.load(Path(path).resolve().as_uri() + fragment)

        def is_ready():
            errors = self.browser.errors()
            assert not errors, errors
            return not self.value("document.body.hasAttribute('aria-busy')")

        wait_until(is_ready)
        self.settle()
        return self

    def settle(self):
        """The page draws in the frame that follows a change."""
        self.value("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")

    def texts(self, selector):
        return self.value(f"[...document.querySelectorAll({json.dumps(selector)})]"
                          ".filter(element => element.checkVisibility())"
                          ".map(element => element.textContent)")

    def text(self, selector):
        return "\n".join(self.texts(selector))

    def box(self, selector, text=""):
        return self.value(f"{find(selector, text)}.getBoundingClientRect().toJSON()")

    def point_in(self, selector, text="", across=0.5, down=0.5):
        self.value(f"{find(selector, text)}.scrollIntoView({{block: 'center'}})")
        self.settle()
        box = self.box(selector, text)
        return round(box["x"] + across * box["width"]), round(box["y"] + down * box["height"])

    def hover(self, point):
        self.browser.mouse("move", *point)
        self.settle()
        return self.text("#tip")

    def drag(self, start, end):
        for action, point in (("move", start), ("down", start), ("move", end), ("up", end)):
            self.browser.mouse(action, *point)
        self.settle()

    def click_at(self, point):
        self.drag(point, point)

    def click(self, selector, text=""):
        self.click_at(self.point_in(selector, text))

    def press(self, *keys):
        for key in keys:
            self.browser.key(key)
        self.settle()

    def type_into(self, selector, text):
        self.value(f"(field => (field.focus(), field.select()))({find(selector)})")
        self.press(*text)

    def wheel(self, point, pixels, modifier=None):
        """A browser hands wheel events over when it likes, so this waits for the page to get it."""
        self.value("void addEventListener('wheel', () => { document.body.dataset.wheel = 'seen'; },"
                   " {once: true}, delete document.body.dataset.wheel)")
        self.browser.wheel(*point, pixels, modifier)
        wait_until(lambda: self.value("document.body.dataset.wheel"))
        self.settle()

    def url_fields(self):
        return {key: value for key, (value,) in parse_qs(self.value("location.hash")[1:]).items()}

    def window(self):
        """The time that is shown, in ns."""
        axis = self.value("({...document.getElementById('axis').dataset})")
        return [float(axis["start"]), float(axis["end"])]

    def facts(self):
        """Those of the selection. Where two have one name, the first counts."""
        return dict(reversed(list(zip(self.texts("#details dt"), self.texts("#details dd")))))

    def lane_top(self, lane, group=""):
        """Scrolls to the first lane of that name from the group's heading on. Returns its y."""
        return self.value(f"""(element => {{
            while (!element.matches('.lane') || element.title !== {json.dumps(lane)})
                element = element.nextElementSibling;
            element.scrollIntoView({{block: 'nearest'}});
            return element.getBoundingClientRect().top;
        }})({find(".group", group)})""")

    def point_at(self, ns, lane, group="", row=0):
        top = self.lane_top(lane, group)
        self.settle()
        (start, end), box = self.window(), self.box("#canvas")
        return (round(box["x"] + box["width"] * (ns - start) / (end - start)),
                round(top + row * ROW_HEIGHT + BAR_HEIGHT / 2))

    def pixels(self, lane, group=""):
        """The lane's first row."""
        top = self.lane_top(lane, group)
        self.settle()
        return self.canvas_lines("canvas", round(top - self.box("#canvas")["y"]), BAR_HEIGHT)

    def canvas_lines(self, name, top, count):
        """Lines of (red, green, blue, opacity). Reading the canvas itself would log a warning."""
        flat = self.value(f"""(source => {{
            const copy = new OffscreenCanvas(source.width, source.height).getContext('2d');
            copy.drawImage(source, 0, 0);
            return [...copy.getImageData(0, {top}, source.width, {count}).data];
        }})(document.getElementById('{name}'))""")
        pixels = list(zip(*[iter(flat)] * 4))
        width = len(pixels) // count
        return [pixels[y * width:(y + 1) * width] for y in range(count)]
