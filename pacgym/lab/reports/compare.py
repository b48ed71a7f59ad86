"""Set stored results side by side. Nothing is simulated."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace

from pacgym.errors import InputError
from pacgym.lab.reports.comparison import Comparison, found_in, grouped
from pacgym.lab.reports.report import report
from pacgym.lab.storage import store
from pacgym.lab.storage.output import Output, saving
from pacgym.options import PathChoice, as_path, option


@dataclass(frozen=True, kw_only=True)
class CompareOptions:
    out: PathChoice | None = option(None, "write the comparison and its report here", "DIR")


def compare(
    *folders: PathChoice | Sequence[PathChoice], out: PathChoice | None = None
) -> Comparison:
    """Compare the folders of training runs, audits, frontiers and sweeps.

    With `out`, it also writes the result and its report there.
    """
    given = (each if isinstance(each, list | tuple) else [each] for each in folders)
    named = [as_path("folder", folder) for each in given for folder in each]
    paths = {path.resolve(): path for path in named}
    warnings: list[str] = []
    found = [each for path in paths.values() for each in found_in(path, warnings)]
    if not found:
        raise InputError(" ".join(["there is no result to compare.", *warnings]).rstrip("."))
    result = grouped(found, warnings)
    if out is not None:
        with saving(result), Output(out, "comparison") as output:
            result = replace(result, folder=str(output.folder))
            store.write_json(output.folder / "result.json", asdict(result))
            report(output.folder)
    return result
