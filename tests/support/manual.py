"""The commands that the manual's pages show."""
import re

from harness import TOP


def command_blocks(page):
    return re.findall(r"```sh\n(.*?)```", (TOP / page).read_text(), re.S)


(BUNDLE_COMMANDS,) = [block for block in command_blocks("Documentation/getting-started.md")
                      if block.startswith("tar ")]
