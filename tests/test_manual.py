"""The manual's examples run as they are printed, with fewer trials."""

import re
import shlex
from functools import partial
from pathlib import Path

import pytest
from helpers import QUICK, ROOT, command

import pacgym

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"(?:[Ss]ave\s+this\s+as\s+`(\S+)`[^`]*)?```(\S+)\n(.*?)```", re.DOTALL)
FEWER = ["--trials=400", "--honest-trials=400"]
SEARCH = [*FEWER, "--search-trials=2000"]
ADDED = {
    "pacgym replay": FEWER,
    "pacgym audit": SEARCH,
    "pacgym frontier": SEARCH,
    "pacgym verify": ["--seed=0"],
    "pacgym harden": [*SEARCH, "--n=6", "--population=zipf", "--rounds=1", "--steps=2"],
    # A calibrated error lies just inside δ, and a few hundred trials tell it from δ by luck alone.
    "--out hard": ["--honest-trials=20000"],
    "--out found": ["--trials=20000", "--honest-trials=20000"],
    "calibration found": ["--trials=20000", "--honest-trials=20000", "--search-trials=40000"],
    "stopping.py": ["--trials=1000"],
    "pacgym bench": ["--seeds=1", "--workers=1"],
    "pacgym bench --calls": ["--tasks=coarse"],
    "--verifier hard": ["--prover=spread", "--population=zipf", "--honest-trials=20000"],
    "--prover pretrained": ["--trials=100", "--population=uniform", "--search-trials=10"],
    "cdf.py": ["--honest-trials=50"],
    "audit intervals": ["--d=1", "--epsilon=0.3", "--population=near-fair"],
    "frontier distribution --calibrate": ["--n=10"],
    "ks.py": ["--n=20", "--population=uniform", *(f"--{t}trials=60" for t in ("", "honest-"))],
    "ks.py:accept": ["--search-trials=100", "--samples=200"],
    "--attempts 100": ["--n=200", "--samples=1000", "--attempts=50", "--prover=vote"],
    "--feedback score": ["--trials=300", "--honest-trials=300", "--search-trials=100"],
    "mine.py:accept --samples": ["--n=20"],
    "frontier distribution --verifier mine.py": ["--n=10", "--population=uniform"],
    "scores.py": ["--n=10", "--population=uniform", "--honest-trials=15000"],
}
# The exit status of each command, where it is not 0.
STATUS = {
    "examples/tester.py:accept": 1,
    "--out broken": 1,
    "--verifier ladder": 0,
    "--attempts 100": 1,
    "--prover pretrained": 1,
    "liar.py": 1,
    "ks.py": 1,
    "calibration found": 1,
    "--out cut": 1,
    "replay cut": 1,
    "--out coin": 1,
    "replay coin": 1,
    "labels.py:respond": 1,
    "first_cell.py": 1,
    "stopping.py": 1,
    "fragile.py": 2,
    "intervals.py:wald": 1,
    "--looks 4": 1,
    "cdf.py": 3,
}
# What these print depends on no search, so the page must show it word for word.
EXACT = ("pacgym budget", "pacgym prove", "pacgym verify", "fragile.py")
VERDICT = re.compile(r"^ (soundness|completeness) .* (held|violated|inconclusive) *$", re.MULTILINE)


def fewer(study):
    return re.sub(r"(trials|steps) = [\d_]+", r"\1 = 200", study)


def assert_shown(shown, line, printed):
    """The output under a command is what it prints, but for the counts and the parts cut out."""
    if any(part in line for part in EXACT):
        for part in shown.split("…"):
            assert " ".join(part.split()) in " ".join(printed.split())
    assert dict(VERDICT.findall(shown)).items() <= dict(VERDICT.findall(printed)).items()


@pytest.mark.parametrize(
    "page", [p for p in PAGES if re.search("```(python|sh)", p.read_text())], ids=lambda p: p.stem
)
def test_a_pages_examples_run(page, capsys, monkeypatch, tmp_path):
    Path("examples").symlink_to(ROOT / "examples")
    monkeypatch.syspath_prepend(tmp_path)
    ran, last = 0, None
    for name, language, text in BLOCK.findall(page.read_text()):
        if language == "text" and last:
            assert_shown(text, *last)
        last = None
        if name:
            Path(name).write_text(fewer(text) if language == "toml" else text)
        elif language == "python":
            exec(text, defined := {})
            with monkeypatch.context() as patch:
                patch.setattr(pacgym, "assert_holds", partial(pacgym.assert_holds, **QUICK))
                for test in (defined[name] for name in defined if name.startswith("test_")):
                    test()
            ran += 1
        for line in text.replace("\\\n", "").splitlines() if language == "sh" else ():
            if not line.startswith("pacgym"):
                continue
            if line.startswith("pacgym replay broken"):  # The reader mends the tester here.
                Path("mine.py").write_text(Path("mine.py").read_text().replace("[seen]", ""))
            words = shlex.split(line, comments=True)[1:]
            added = [flag for part, flags in ADDED.items() if part in line for flag in flags]
            status, out, err = command(capsys, *words, *added)
            last = line, out + err
            expected = next((code for part, code in STATUS.items() if part in line), 0)
            assert status == expected, f"{line}\n{out}{err}"
            ran += 1
    assert ran


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_pages_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in {re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles}


def test_the_sources_page_names_files_that_exist():
    rows = re.findall(r"\| (.*\.py.*) \| (.*\.py.*) \|", (ROOT / "docs/sources.md").read_text())
    assert rows
    for row in rows:
        for folder, cell in zip(("pacgym", "tests"), row, strict=True):
            for path in re.findall(r"`(\S+\.py)`", cell):
                assert (ROOT / folder / path).is_file()
