"""Set stored results side by side. Nothing is simulated."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import cast

from pacgym.errors import InputError
from pacgym.lab.bench.scores import side_by_side
from pacgym.lab.reports import comparison, stored
from pacgym.lab.reports.comparison import Comparison
from pacgym.lab.reports.report import report
from pacgym.lab.storage import store
from pacgym.lab.storage.output import Output, saving
from pacgym.options import PathChoice, as_list, as_path, option


@dataclass(frozen=True, kw_only=True)
class CompareOptions:
    out: PathChoice | None = option(None, "write the comparison and its report here", "DIR")


def compare(
    *folders: Sequence[PathChoice] | PathChoice, out: PathChoice | None = None
) -> Comparison:
    """Compare the folders of training runs, audits, frontiers, sweeps and benchmarks.

    With `out`, it also writes the result and its report there.
    """
    named = [
        as_path("folder", folder) for each in folders for folder in as_list(cast(object, each))
    ]
    results = [stored.result(path) for path in {p.resolve(): p for p in named}.values()]
    scored = [each for each in results if each["kind"] == "benchmark"]
    warnings: list[str] = []
    found = [
        run for each in results if each not in scored for run in comparison.found_in(each, warnings)
    ]
    if not (found or scored):
        raise InputError(" ".join(["there is no result to compare.", *warnings]).rstrip("."))
    result = replace(comparison.of(found, warnings), benchmarks=side_by_side(scored))
    if out is not None:
        with saving(result), Output(out, "comparison") as output:
            result = replace(result, folder=str(output.folder))
            store.write_result(output.folder, result)
            report(output.folder)
    return result
