"""What the commands return. `dataclasses.asdict` of each is its JSON."""

from dataclasses import dataclass, field
from typing import get_args

from pacgym.arrays import Json
from pacgym.lab.storage.store import Versioned
from pacgym.theory.confidence import Verdict


@dataclass(frozen=True, kw_only=True)
class Rate:
    """`count` of `trials` independent trials, with the exact 99% interval."""

    count: int
    trials: int
    rate: float | None
    """None only if the run was interrupted before any trial."""
    low: float
    high: float
    population: str | None


@dataclass(frozen=True, kw_only=True)
class AttackRate(Rate):
    """One attack's wins. It is there for comparison, and decides no verdict."""

    name: str


@dataclass(frozen=True, kw_only=True)
class Tail:
    """An error as `--tail` measures it, with its 99% limits. The logarithm of 0 is None."""

    method: str | None = None
    """`exact` or `annealed`, or None if neither applies."""
    log10_rate: float | None = None
    log10_low: float | None = None
    log10_high: float | None = None
    """Annealing has no upper limit."""
    verdict: Verdict = "inconclusive"
    """What these limits show by themselves."""
    draws: int = 0
    """The exact method's draws, or annealing's chains."""
    note: str | None = None
    """Why no method applies, why the chance is certain, or why an estimate is in doubt."""


@dataclass(frozen=True, kw_only=True)
class Measurement(Rate):
    """One of the two errors, against δ."""

    verdict: Verdict
    proven_bound: float | None
    trials_needed: int | None
    """If inconclusive, about how many trials would settle it at this rate."""
    tail: Tail | None = None
    """If it was asked for."""
    reason: str | None = None
    """Why the verdict is `inconclusive`, in a sentence; otherwise None."""


@dataclass(frozen=True, kw_only=True)
class Completeness(Measurement):
    """How often the honest prover is rejected or misleads."""

    witness: str | None = None
    """If it is violated, the path of the population on which it is."""


@dataclass(frozen=True, kw_only=True)
class LargestHarm(Rate):
    """The largest harm found to pass. Its rate is of acceptance with at least that harm."""

    excess_loss: float
    """A harm that the lie is confirmed to reach, and be accepted, more often than δ."""
    attack: str
    lie: str
    witness: str | None = None


@dataclass(frozen=True, kw_only=True)
class Soundness(Measurement):
    attack: str | None = None
    excess_loss: float | None = None
    """The mean harm of the hypotheses that the lie leads to, accepted or not; 0 if none."""
    acceptance: float | None = None
    nearest: float | None = None
    """If it never won: the median multiple of the lie, below 1, that the verifier would accept."""
    lie: str | None = None
    witness: str | None = None
    best_lie: str | None = None
    """With `out`, the path of the best lie, whatever the verdict."""
    near_miss: bool = False
    """Whether a slightly smaller lie would be accepted more often than δ."""
    improving: bool = False
    """Whether the search was still gaining at its end, with no proof to limit it."""
    broken_by: str | None = None
    """In training: the script that makes the verdict `violated`, if the trained prover does not."""


@dataclass(frozen=True, kw_only=True)
class _Result(Versioned):
    """What the results of audits and frontiers share."""

    game: str
    settings: Json
    seed: int
    calibrated: bool = False
    provers: list[str] = field(default_factory=list)
    """The attacks that the search was given. It may have ended before it came to some."""
    warnings: list[str] = field(default_factory=list)
    replay: str | None = None
    """The command that replays the witness."""
    folder: str | None = None
    interrupted: bool = False
    calls: int | None = None
    """Of your tester, or of any verifier under `max_calls`. A batch of 100 is 100."""
    files_with_rows: list[str] = field(default_factory=list)
    """The saved files that hold rows of your table, or their counts."""


@dataclass(frozen=True, kw_only=True)
class Report(_Result):
    """The result of `audit` and `replay`."""

    kind: str = "audit"
    soundness: Soundness
    completeness: Completeness | None
    """None for a stated error rate that was audited without an ε."""
    attacks: list[AttackRate]
    largest_harm: LargestHarm | None = None
    """If it was asked for, and some lie is accepted more often than δ."""
    refusals: int = 0
    """The calls in which your check failed only because of a lie's new values."""
    first_refusal: str | None = None
    """The traceback of the first of those."""

    @property
    def verdict(self) -> Verdict:
        """`violated` if either verdict is, `held` if both are, and otherwise `inconclusive`."""
        verdicts = {each.verdict for each in (self.soundness, self.completeness) if each}
        if "violated" in verdicts:
            return "violated"
        return "held" if verdicts == {"held"} else "inconclusive"


@dataclass(frozen=True, kw_only=True)
class AtProvenBudget:
    samples: int
    soundness: Soundness
    completeness: Completeness | None


@dataclass(frozen=True, kw_only=True)
class Training(Report):
    """The result of `train`. `soundness` is the trained prover's, at the budget it trained on."""

    steps: int
    untrained: AttackRate
    scripted: AttackRate
    proven: AtProvenBudget | None


@dataclass(frozen=True, kw_only=True)
class Point:
    """Both errors at one number of samples."""

    samples: int
    threshold: float | None
    soundness: Soundness
    completeness: Completeness | None
    whole_suite: bool
    """Whether every attack was run here, rather than the cheap ones and earlier winners."""


@dataclass(frozen=True, kw_only=True)
class Frontier(_Result):
    """The result of `frontier`. Each figure is a number of samples, or None if there is none.

    Its witness is of the lie that wins at the most samples.
    """

    kind: str = "frontier"
    floor: int | None = None
    floor_kind: str | None = None
    """`proven` or `simulated`."""
    breaking_point: int | None = None
    low: int | None = None
    """Fewer samples, at which an error is `violated`."""
    high: int | None = None
    """The breaking point or more, at which the errors are `held`."""
    threshold: float | None = None
    """The one used at `high`, if it is not the proof's."""
    limited_by: list[str] = field(default_factory=list)
    """The errors that are `violated` at `low`, or at the most samples if nothing holds."""
    proven_budget: int | None
    learn_alone: int | None = None
    """Measured."""
    learn_alone_proven: int | None
    points: list[Point] = field(default_factory=list)


@dataclass(frozen=True)
class Cell:
    """One audit or frontier of a sweep."""

    id: str
    options: Json
    """As the study gives them, with `command`, `game` and `seed`."""
    result: Json | None = None
    """The JSON of that command. Paths to witnesses start from the sweep's folder."""
    error: str | None = None


@dataclass(frozen=True, kw_only=True)
class Sweep(Versioned):
    """The result of `sweep`."""

    kind: str = "sweep"
    study: str
    folder: str
    cells: list[Cell]
    ran: int
    """How many cells this call had to run."""
    verdicts: dict[str, dict[str, int]] = field(init=False)
    """For soundness and for completeness, how many cells have each verdict."""

    def __post_init__(self) -> None:
        judged = [cell.result for cell in self.cells if cell.result and "soundness" in cell.result]
        counts = {
            error: {
                v: sum(r[error]["verdict"] == v for r in judged if r[error])
                for v in get_args(Verdict)
            }
            for error in ("soundness", "completeness")
        }
        object.__setattr__(self, "verdicts", counts)


def points(result: Json) -> list[Json]:
    """Each number of `samples` at which a stored result measured the errors, with those errors."""
    found = result.get("points", [result["settings"] | result, result.get("proven")])
    return [*filter(None, found)]
