"""Build the stand-alone bundle in a fresh virtual environment, check it, and pack it."""

import argparse
import os
import platform
import shutil
import subprocess
import sys
import venv
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent
BESIDE_THE_PROGRAM = (
    ROOT / "LICENSE",
    ROOT / "resources" / "icons" / "hipviewer.svg",
    HERE / "hipviewer.desktop",
    HERE / "install-desktop-entry.sh",
    HERE / "debian-packages.txt",
)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--into", type=Path, default=ROOT, help="the folder that gets build/ and dist/")
    parser.add_argument("--no-archive", action="store_true", help="leave the bundle as a folder")
    options = parser.parse_args()
    build, dist = options.into.resolve() / "build", options.into.resolve() / "dist"

    venv.create(build / "venv", clear=True, with_pip=True)
    python = build / "venv" / ("Scripts" if os.name == "nt" else "bin") / "python"

    def run(*arguments):
        subprocess.run([python, "-E", *arguments], check=True, cwd=build)

    run("-m", "pip", "install", "--quiet", "--no-compile", ROOT, "pyinstaller>=6.10")
    places = ["--distpath", dist, "--workpath", build / "pyinstaller"]
    run("-m", "PyInstaller", "--noconfirm", "--log-level", "WARN", *places, HERE / "hipviewer.spec")
    bundle = dist / "hipviewer"
    for file in BESIDE_THE_PROGRAM:
        shutil.copy(file, bundle)
    run(HERE / "collect_licences.py", bundle / "licences")
    run(HERE / "check_install.py", shutil.which("hipviewer", path=bundle))

    if not options.no_archive:
        version = subprocess.check_output([bundle / "hipviewer", "--version"], text=True).split()[-1]
        name = dist / f"hipviewer-{version}-{sys.platform}-{platform.machine()}"
        bundle = shutil.make_archive(name, "gztar", dist, "hipviewer")
    print(f"Built {bundle}")


if __name__ == "__main__":
    main()
