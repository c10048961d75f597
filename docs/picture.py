"""Makes docs/top.svg: runs `lanelog demo --top` in tmux, and draws the screen as it was at one moment.

Usage: python3 docs/picture.py target/release/lanelog
"""

import html
import re
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

COLUMNS, ROWS = 92, 24
CELL, LINE, MARGIN = 8.4, 19, 14
INK, PAPER = "#d7dae0", "#1b1e24"
COLOURS = {1: "#f0717a", 2: "#8fd081", 3: "#e6c174", 6: "#62c4d4"}
# What to wait for, and the keys to press then. At last one task has landed, and the others are at work.
STEPS = (("Writing gift-box", "j2"), (r"\A(?!.*clearing)(?=.*Mending.*Landed)", ""))


def capture(program: Path) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:

        def tmux(*words: str) -> str:
            command = ["tmux", "-u", "-f", "/dev/null", "-S", f"{folder}/socket", *words]
            return subprocess.check_output(command, text=True)

        demo = f"{shlex.quote(str(program))} demo --top"
        tmux("new-session", "-d", "-x", str(COLUMNS), "-y", str(ROWS), demo)
        try:
            for cue, keys in STEPS:
                deadline = time.monotonic() + 60
                while not re.search(cue, screen := tmux("capture-pane", "-p", "-e"), re.DOTALL):
                    if time.monotonic() > deadline:
                        sys.exit(f"the demo never showed {cue}")
                    time.sleep(0.05)
                tmux("send-keys", keys)
            return screen.splitlines()
        finally:
            tmux("send-keys", "q")


def draw(lines: list[str]) -> str:
    texts: list[str] = []
    colour, bold, dim = INK, False, False
    for row, line in enumerate(lines):
        column = 0
        for codes, text in re.findall(r"\x1b\[([\d;]*)m|([^\x1b]+)", line):
            for code in re.findall(r"38;5;\d+|\d+", codes):
                if code.startswith("3"):
                    colour = COLOURS.get(int(code[-1]), INK)
                elif code == "0":
                    colour, bold, dim = INK, False, False
                bold, dim = bold or code == "1", dim or code == "2"
            if text.strip():
                place = f'x="{MARGIN + column * CELL:.1f}" y="{MARGIN + (row + 0.75) * LINE:.1f}"'
                look = f'fill="{colour}"' + ' font-weight="bold"' * bold + ' opacity=".6"' * dim
                texts.append(f'<text {place} textLength="{len(text) * CELL:.1f}" {look}>{html.escape(text)}</text>')
            column += len(text)
    size = f'width="{COLUMNS * CELL + 2 * MARGIN:.0f}" height="{ROWS * LINE + 2 * MARGIN}"'
    font = 'font-family="ui-monospace,Menlo,Consolas,DejaVu Sans Mono,monospace" font-size="14"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} {font} xml:space="preserve">'
    return "\n".join([head, f'<rect {size} rx="8" fill="{PAPER}"/>', *texts, "</svg>\n"])


if __name__ == "__main__":
    Path(__file__).with_name("top.svg").write_text(draw(capture(Path(sys.argv[1]).resolve())))
