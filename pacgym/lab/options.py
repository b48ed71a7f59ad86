"""The commands' own options, beside the game's."""

import os
from dataclasses import dataclass, replace

from pacgym.agents.ppo.options import Hyperparameters
from pacgym.core.setup import Setup
from pacgym.core.usercode import ROLES
from pacgym.errors import InputError
from pacgym.options import Options, PathChoice, as_list, changed_fields, option, refuse, whole

_COUNT, _SEED, _WORKERS = whole(1), whole(0, 2**63 - 1), whole(1, 256)


def usual_workers() -> int:
    return min(8, os.cpu_count() or 1)


@dataclass(frozen=True, kw_only=True)
class TrialOptions(Options):
    trials: int | None = option(
        None,
        "fresh trials that confirm the attack (default: up to 20,000; more if δ < 0.05)",
        check=_COUNT,
    )
    honest_trials: int | None = option(
        None,
        "fresh trials of the honest prover (default: up to 20,000; more if δ < 0.05)",
        check=_COUNT,
    )
    seed: int = option(0, "fixes the result", check=_SEED)
    workers: int | None = option(
        None,
        "threads or processes (default: one a core up to 8, but one for your code)",
        check=_WORKERS,
    )

    def with_workers(self, setup: Setup) -> Setup:
        """A user's code stays in the calling thread unless they ask for workers."""
        return replace(setup, workers=self.workers or (1 if setup.user_code else usual_workers()))


@dataclass(frozen=True, kw_only=True)
class RunOptions(TrialOptions):
    calibrate: bool = option(False, "set the threshold so that honesty just passes")
    out: PathChoice | None = option(
        None, "the folder for results (default: a new one under runs/)", "DIR"
    )


@dataclass(frozen=True, kw_only=True)
class TailOptions(TrialOptions):
    tail: bool = option(False, "also measure errors that are too rare to count, such as 1e-12")
    max_calls: int | None = option(None, "a hard cap on the calls of the verifier", check=_COUNT)


@dataclass(frozen=True, kw_only=True)
class SearchOptions(TailOptions, RunOptions):
    search_trials: int | None = option(
        None, "trials for finding the best attack (default: from the cost of a trial)", check=_COUNT
    )
    prover: list[object] | object = option(
        None,
        "run these in place of the suite, which is called 'default'",
        "NAME|RUN_DIR|file.py:name",
    )

    @property
    def provers(self) -> list[object]:
        return [] if self.prover is None else as_list(self.prover)


@dataclass(frozen=True, kw_only=True)
class CalibrationOptions(Options):
    calibration: PathChoice | None = option(
        None, "take the settings and threshold that frontier --calibrate stored here", "DIR"
    )


@dataclass(frozen=True, kw_only=True)
class AuditOptions(CalibrationOptions, SearchOptions):
    claim: object = option(None, "score this one message: a .npy vector, or .npz of fields", "FILE")
    largest_harm: bool = option(
        False, "search harder for the most harmful lie that passes, in any verifier"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.claim is not None:
            if self.provers:
                raise InputError("give --claim or --prover, not both")
            if not self.largest_harm:
                refuse(
                    changed_fields(self, "search_trials"), "--claim leaves nothing to search for"
                )


@dataclass(frozen=True, kw_only=True)
class TrainOptions(Hyperparameters, RunOptions):
    steps: int | None = option(
        None, "episodes to learn from (default: the game's; fewer at large sizes)", check=_COUNT
    )
    from_: PathChoice | None = option(
        None, "start from the network of this run, under new settings", "RUN_DIR|pretrained"
    )
    device: str = option("cpu", "where the network runs, such as cpu or cuda", "NAME")
    resume: bool = option(False, "go on with the run in --out, given the same options")


@dataclass(frozen=True, kw_only=True)
class HardenOptions(TrialOptions):
    out: PathChoice | None = option(
        None, "the folder for the verifier (default: a new one under runs/)", "DIR"
    )
    rounds: int = option(
        5, "times to search for best responses, and to train against them", check=whole(1, 1000)
    )
    steps: int = option(400, "gradient steps in each round", check=_COUNT)
    search_trials: int | None = option(
        None,
        "trials for the last audit's search; each round's has a tenth (default: as in audit)",
        check=_COUNT,
    )
    resume: bool = option(False, "go on with the run in --out, given the same options")


@dataclass(frozen=True, kw_only=True)
class ReplayOptions(TailOptions):
    game: object = option(None, "your game, if the witness was made with it", "file.py:NAME")
    verifier: list[object] | object = option(
        None, "your tester, or another verifier to try the lie on", "NAME|file.py:function"
    )
    prover: object = option(None, "your prover, if the witness was made with it", "file.py:name")
    algorithm: object = option(None, "your algorithm, likewise", "file.py:name")
    metric: object = option(None, "your metric, likewise", "file.py:function")
    loss: object = option(None, "your loss, likewise", "file.py:function")
    target: object = option(None, "your target, likewise", "file.py:function")
    population: object = option(None, "the table, if your code takes rows and it has moved", "FILE")

    @property
    def code(self) -> dict[str, object]:
        return {role: getattr(self, role) for role in ROLES}


@dataclass(frozen=True, kw_only=True)
class ProveOptions(Options):
    out: PathChoice | None = option(None, "the file to write the claim to", "CLAIM")
    overwrite: bool = option(False, "replace that file if it exists")
    seed: int = option(0, "fixes how tied rows are cut in intervals", check=_SEED)


@dataclass(frozen=True, kw_only=True)
class VerifyOptions(CalibrationOptions):
    game: object = option(None, "refuse a claim about any other game; or yours", "GAME")
    seed: int = option(0, "a secret that, with the rows, fixes the verifier's coins", check=_SEED)
