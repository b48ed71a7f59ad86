import base64
import json
import re
import shutil
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import pytest
from helpers import ROOT, command, strict_json

import pacgym
from pacgym.cli import terminal
from pacgym.lab.reports import stored
from pacgym.lab.reports.figures import matrix
from pacgym.lab.reports.page import Hint, Note, Table, Title
from pacgym.lab.reports.report import PAGES

HOSTILE = "<script>alert(1)</script> $\\x{$ =1+1"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(Path(path).read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href", "srcset")]

    def handle_data(self, data):
        self.text += data


@pytest.fixture(autouse=True)
def _results(_own_folder):
    shutil.copytree(ROOT / "tests" / "stored" / "1", ".", dirs_exist_ok=True)


@pytest.mark.parametrize(
    ("folder", "figures"),
    [
        ("audit", {"errors", "attacks", "lie"}),
        ("run", {"errors", "learning", "attacks", "lie"}),
        ("frontier", {"errors", "lie"}),
        ("sweep", {"errors-1", "attacks", "lie-1", "lie-2"}),
    ],
)
@pytest.mark.draws
def test_the_page_stands_alone_and_names_stay_text(folder, figures, capsys):
    for path in Path(folder).rglob("*.json"):
        text, name = path.read_text(), json.dumps(HOSTILE)
        for word in ('"uniform"', '"zipf"', '"spread"', '"trained"'):
            text = text.replace(word, name)
        path.write_text(text)
    status, out, _ = command(capsys, "report", folder, "--json")
    files = strict_json(out)
    assert status == 0
    assert {Path(each).name for each in files["figures"]} == {
        f"{name}.{kind}" for name in figures for kind in ("svg", "pdf")
    }
    assert Path(files["figures"][1]).read_bytes().startswith(b"%PDF")
    page = Page(files["page"])
    assert HOSTILE in page.text
    assert not page.tags & {"script", "iframe", "object", "svg"}
    assert all(link.startswith("data:") for link in page.links)
    assert "url(" not in page.text
    images = [base64.b64decode(link.partition(",")[2]) for link in page.links if "svg" in link[:20]]
    assert len(images) == len(figures)
    assert not [e for i in images for e in ElementTree.fromstring(i).iter() if "script" in e.tag]


def test_the_page_has_the_stored_numbers():
    record = json.loads(Path("frontier/result.json").read_text())
    text = Page(pacgym.report("frontier").page).text
    assert f"The breaking point is {record['breaking_point']:,} samples" in text
    assert all(f"{point['samples']:,}" in text for point in record["points"])


@pytest.mark.parametrize("folder", ["audit", "run", "frontier", "sweep"])
def test_a_report_has_every_figure_and_verdict_that_the_terminal_has(folder, capsys):
    record = stored.result(Path(folder))
    blocks = [*PAGES[record["kind"]](record)]
    terminal.show(block for block in blocks if not isinstance(block, Hint))
    printed = set(re.findall(r"[\w.,%/–]+", capsys.readouterr().out))
    assert {"violated", "held"} & {word.strip(".,") for word in printed}
    html = Path(pacgym.report(folder).page).read_text(encoding="utf-8")
    assert [word for word in printed if word not in html] == []


def test_the_terminal_keeps_names_as_text(capsys):
    name = "[red]:smile:\x1b[2J"
    terminal.show([Title("", name), name, Note(name), Hint(name), Table([{name: name}], name)])
    assert capsys.readouterr().out.count("[red]:smile:\\x1b[2J") == 7


def test_the_terminal_shows_each_result_without_matplotlib():
    code = (
        "import sys, pathlib\n"
        "from pacgym.cli import main, terminal\n"
        "from pacgym.lab.reports import report, stored\n"
        "folders = 'audit', 'run', 'frontier', 'sweep'\n"
        "for record in map(stored.result, map(pathlib.Path, folders)):\n"
        "    terminal.show(report.PAGES[record['kind']](record))\n"
        "sys.exit(main(['compare', *folders]) or 'matplotlib' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)


def matrix_of(*counted):
    rates = [{"name": f"{n} of {m}", "count": n, "trials": m} for n, m in counted]
    return matrix({"verifier": rates})


def test_a_rate_from_few_trials_is_marked_in_the_matrix():
    figure = matrix_of((3, 19), (160, 1000), (0, 0))
    assert [each.get_text() for each in figure.axes[0].texts] == ["(16)", "16"]
    assert "19 to 1,000 trials" in figure.get_supxlabel()


def test_figures_across_seeds_claim_no_interval_that_they_lack():
    def svg(name):
        return Path("sweep/figures", f"{name}.svg").read_text(encoding="utf-8")

    pacgym.report("sweep")
    assert "99% interval at each point" in svg("errors-1")
    assert "Pooled" not in svg("attacks")

    index = json.loads(Path("sweep/result.json").read_text())
    for cell in list(index["cells"]):
        record = json.loads(Path("sweep/cells", f"{cell['id']}.json").read_text())
        record["options"]["seed"] = record["result"]["seed"] = 1
        Path("sweep/cells", f"{cell['id']}1.json").write_text(json.dumps(record))
        index["cells"].append(cell | {"id": f"{cell['id']}1", "options": record["options"]})
    Path("sweep/result.json").write_text(json.dumps(index))
    pacgym.report("sweep")
    assert "99% interval" not in svg("attacks")
    assert "99% interval at each point" in svg("errors-1")
    assert "mean of the seeds" in svg("errors-1")
    assert "no exact interval" in svg("attacks")


def test_the_matrix_rounds_no_rate_to_none_or_all():
    figure = matrix_of((1, 10_000), (9999, 10_000), (0, 10_000))
    assert [each.get_text() for each in figure.axes[0].texts] == ["<0.1", ">99", "0"]


@pytest.mark.parametrize("pattern", ["cells/*.json", "witnesses/*.npz"])
def test_a_report_refuses_a_cell_that_holds_the_file_of_another(pattern):
    shutil.copy(*sorted(Path("sweep").glob(pattern)))
    text = Page(pacgym.report("sweep").page).text
    assert "1 of 2 cells are done" in text
    assert "belongs to other options" in text


def test_a_folder_without_a_whole_result_is_refused():
    Path("audit/result.json").write_text('{"format": 1, "kind": "audit"}')
    for folder, cause in (
        ("audit", "damaged"),
        (".", "no folder with a result"),
        ("x", "no folder"),
    ):
        with pytest.raises(pacgym.InputError, match=cause):
            pacgym.report(folder)


def test_the_trained_provers_share_is_of_rates_since_its_count_may_end_early():
    record = stored.result(Path("run"))
    record["soundness"] |= {"count": 5, "trials": 625, "rate": 0.008}
    record["scripted"] |= {"count": 320, "trials": 20_000, "rate": 0.016}
    assert any("is 50% of the best script's" in str(each) for each in PAGES["training"](record))
