"""Input past a limit is refused before it is read or worked on."""

import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

from helpers import ROOT

REFUSED = {
    "audit distribution --n 1000001": "1,000,000",
    "audit portfolio --n 500001": "500,000",
    "budget intervals --d 1000000": "table's size",
    "audit matching --n 3001": "3,000",
    "audit statistical-query --n 2048": "1,024",
    "audit distribution --samples 1e14": "10,000,000,000,000",
    "audit distribution --prover-samples 1e16": "1,000,000,000,000,000",
    "audit distribution --n 1e6 --epsilon 0.0001": "over the limit",
    "frontier distribution --epsilon 0.00009": "at least 0.0001",
    "train --delta 1e-13": "at least 1e-12",
    "audit distribution --trials 2e9": "1,000,000,000",
    "prove distribution huge --x a --out c": "1,073,741,824 bytes",
    "prove distribution one-line --x a --out c": "a line of over",
    "prove distribution /dev/zero --x a --out c": "not an ordinary file",
    "prove distribution varied.csv --x a --out c": "1,000,000",
    "verify huge table.csv --x item": "67,108,864 bytes",
    "verify /dev/zero table.csv --x item": "67,108,864 bytes",
    "verify brackets table.csv --x item": "1,000,000 cells",
    "sweep huge": "1,048,576 bytes",
    "sweep wide.toml": "10,000",
    "replay bomb.npz": "268,435,456 bytes",
}
UNDER_A_CAP = """
import os, resource, sys
from pacgym.cli import main
import pyarrow.compute
pages = int(open("/proc/self/statm").read().split()[5])
room = pages * os.sysconf("SC_PAGE_SIZE") + 2**31
resource.setrlimit(resource.RLIMIT_DATA, (room, room))
print(*(main(line.split()) for line in sys.argv[1:]))
"""


def test_each_limit_is_refused_in_one_line_under_a_cap_on_memory():
    shutil.copy(ROOT / "tests" / "stored" / "1" / "table.csv", ".")
    for name, size in (("huge", 2**34), ("one-line", 2**30)):
        with Path(name).open("wb") as file:
            file.truncate(size)
    Path("brackets").write_text("[" + "[]," * (2**26 // 3 - 1))
    Path("varied.csv").write_text("a\n" + "".join(f"v{i}\n" for i in range(10**6 + 1)))
    Path("wide.toml").write_text("".join(f"{name} = {[*range(100)]}\n" for name in "abcdefgh"))
    with (
        zipfile.ZipFile("bomb.npz", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("header.npy", "w") as entry,
    ):
        for _ in range(257):
            entry.write(bytes(2**20))
    line = [sys.executable, "-c", UNDER_A_CAP, *REFUSED]
    done = subprocess.run(line, capture_output=True, text=True, check=True)
    assert done.stdout.split() == ["2"] * len(REFUSED)
    for message, cause in zip(done.stderr.splitlines(), REFUSED.values(), strict=True):
        assert cause in message
