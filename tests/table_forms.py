"""One table written in every form, and read back."""

import zipfile
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd

from pacgym.core.settings import Settings
from pacgym.protocols.shared.frames import read_frame

_MAIN = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
_LINKS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"


def cell(place, value):
    if isinstance(value, str):
        return f'<c r="{place}" t="inlineStr"><is><t>{value}</t></is></c>'
    if isinstance(value, datetime) and not pd.isna(value):
        days = (value - datetime(1899, 12, 30)) / timedelta(days=1)
        return f'<c r="{place}" s="1"><v>{days}</v></c>'
    kind = ' t="b"' * isinstance(value, bool)
    return "" if pd.isna(value) else f'<c r="{place}"{kind}><v>{value + 0}</v></c>'


def workbook(*sheets, strings=""):
    """The least that makes an xlsx file. A sheet is a list of rows, or its XML."""
    numbers = range(1, len(sheets) + 1)

    def links(*targets):
        each = (
            f'<Relationship Id="r{n}" Type="{_LINKS}/{k}" Target="{t}"/>' for n, k, t in targets
        )
        return f"<Relationships>{''.join(each)}</Relationships>"

    with zipfile.ZipFile("t.xlsx", "w", zipfile.ZIP_DEFLATED) as file:
        listed = "".join(f'<sheet name="S{n}" sheetId="{n}" r:id="r{n}"/>' for n in numbers)
        book = f'<workbook xmlns="{_MAIN}" xmlns:r="{_LINKS}"><sheets>{listed}</sheets></workbook>'
        file.writestr("xl/workbook.xml", book)
        file.writestr("xl/sharedStrings.xml", f"<sst>{strings}</sst>")
        styles = '<cellXfs><xf numFmtId="0"/><xf numFmtId="22"/></cellXfs>'
        file.writestr("xl/styles.xml", f"<styleSheet>{styles}</styleSheet>")
        file.writestr("_rels/.rels", links((1, "officeDocument", "xl/workbook.xml")))
        targets = [(n, "worksheet", f"worksheets/{n}.xml") for n in numbers]
        file.writestr("xl/_rels/workbook.xml.rels", links(*targets))
        for number, sheet in zip(numbers, sheets, strict=True):
            if not isinstance(sheet, str):
                sheet = "".join(
                    f'<row r="{r}">{"".join(map(cell, (f"{c}{r}" for c in "ABCDEFGH"), row))}</row>'
                    for r, row in enumerate(sheet, 1)
                )
            text = f"<worksheet><sheetData>{sheet}</sheetData></worksheet>"
            file.writestr(f"xl/worksheets/{number}.xml", text)
    return Path("t.xlsx")


def forms(frame):
    """Each form of the table, with the options that it needs. The first is plain CSV."""
    frame.to_csv("t.csv", index=False)
    frame.to_csv("t.csv.gz", index=False, sep=";", decimal=",")
    shuffled = frame.sample(frac=1, random_state=0)
    shuffled.to_parquet("t.parquet", row_group_size=max(2, len(frame) // 3))
    counts = frame.value_counts(dropna=False).reset_index()
    pd.concat([counts, counts[:1].assign(count=0)]).to_csv("counts.csv", index=False)
    sheet = workbook([list(frame), *frame.astype(object).to_numpy().tolist()])
    plain = [Path("t.csv"), Path("t.csv.gz"), Path("t.parquet"), sheet, shuffled]
    plain += [frame.astype(object), frame.astype("category"), frame.convert_dtypes()]
    return [(each, {}) for each in plain] + [
        (each, {"weight": "count"}) for each in (Path("counts.csv"), counts)
    ]


def text(content, **options):
    Path("t.csv").write_text(content)
    return read_frame(Path("t.csv"), Settings(**options), [], True)


def listed(found):
    """The distinct rows with their weights, sorted. A missing value is None."""
    order = np.lexsort(found.rows.codes.T[::-1])
    frame = found.rows.frame(found.rows.codes[order]).astype(object)
    rows = frame.where(frame.notna(), None).itertuples(index=False, name=None)
    return list(zip(rows, found.weights[order].tolist(), strict=True))
