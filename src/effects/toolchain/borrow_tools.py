"""Makes test tools of the Python that runs this available in a desk's virtualenv.

Usage: borrow_tools.py VENV TOOL...

A tool that ran from the user's own environment would import the main checkout's code. So it is
linked into the desk's, with what it needs. Those packages can be imported only while that tool
runs: a dependency that the project does not declare must otherwise stay missing.
"""

from __future__ import annotations

import re
import shlex
import sys
from importlib import metadata
from pathlib import Path

# Python runs this as it starts, so that `python -m TOOL` and `coverage run -m TOOL` find the tool.
ON_START = """\
import os, sys
words = getattr(sys, "orig_argv", [])
for flag, name in zip(words, words[1:]):
    folder = os.path.join({borrowed!r}, name)
    if flag == "-m" and os.path.isdir(folder):
        sys.path.append(folder)
"""


def normal(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def with_requirements(names: list[str], present: set[str]) -> list[metadata.Distribution]:
    """Returns the named packages and all that they require, if installed here and not `present`."""
    found = []
    seen = set(present)
    while names:
        name = normal(names.pop())
        if name in seen:
            continue
        seen.add(name)
        try:
            package = metadata.distribution(name)
        except metadata.PackageNotFoundError:
            continue
        if '"editable"' in (package.read_text("direct_url.json") or ""):
            continue
        found.append(package)
        required = [line for line in package.requires or [] if "extra" not in line.partition(";")[2]]
        names += [re.split(r"[^\w.-]", line)[0] for line in required]
    return found


def link(package: metadata.Distribution, borrowed: Path, programs: Path) -> None:
    for file in package.files or []:
        source = Path(str(package.locate_file(file)))
        if file.parts[0] != "..":
            top = borrowed / file.parts[0]
            if not top.is_symlink() and file.parts[0] != "__pycache__":
                top.symlink_to(str(package.locate_file(file.parts[0])))
        elif file.parent.name == "bin" and source.is_file() and not (programs / file.name).exists():
            (programs / file.name).symlink_to(source.resolve())
    for entry in package.entry_points:
        script = programs / entry.name
        if entry.group == "console_scripts" and (script.is_symlink() or not script.exists()):
            script.unlink(missing_ok=True)
            module, _, function = entry.value.split("[")[0].strip().partition(":")
            # `-c` puts the current folder on the path, which a script of its own would not.
            code = (
                f"import sys; sys.path[:] = *filter(None, sys.path), {str(borrowed)!r}; "
                f"sys.argv[0] = {entry.name!r}; "
                f"import importlib; sys.exit(importlib.import_module({module!r}).{function}())"
            )
            python = shlex.quote(str(programs / "python"))
            script.write_text(f'#!/bin/sh\nexec {python} -c {shlex.quote(code)} "$@"\n')
            script.chmod(0o755)


def main(venv: Path, tools: list[str]) -> None:
    packages = next(venv.glob("lib/*/site-packages"))
    present = {normal(it.metadata["Name"]) for it in metadata.distributions(path=[str(packages)])}
    plugins = [
        package.metadata["Name"]
        for package in metadata.distributions()
        if any(entry.group == "pytest11" for entry in package.entry_points)
    ]
    borrowed = venv / "borrowed"
    for tool in tools:
        (borrowed / tool).mkdir(parents=True, exist_ok=True)
        for package in with_requirements([*plugins, tool] if tool == "pytest" else [tool], present):
            link(package, borrowed / tool, venv / "bin")
    (packages / "lanelog_borrowed.py").write_text(ON_START.format(borrowed=str(borrowed)))
    (packages / "lanelog-borrowed.pth").write_text("import lanelog_borrowed\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute(), sys.argv[2:])
