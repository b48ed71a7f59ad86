"""Audit every flawed verifier, and print the table of flaw against attack as Markdown.

Each verifier gets its default audit, which is timed. Then each attack runs alone, since the default
audit stops searching once a lie always wins. `--ppo` adds PPO, which is slow.
"""

import argparse
import tempfile
import time

import pacgym
from pacgym.agents.attacks.registry import attacks
from pacgym.core.registry import GAMES
from pacgym.core.setup import prepare
from pacgym.lab.measure.tally import scaled


def audit(game: str, **options: object) -> pacgym.Report:
    with tempfile.TemporaryDirectory() as out:
        return pacgym.audit(game, out=out, **options)


def row(cells: list[str]) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("games", nargs="*", default=list(GAMES))
    parser.add_argument("--ppo", action="store_true")
    options = parser.parse_args()
    for name in options.games:
        flawed = [spec.name for spec in GAMES[name].verifiers if spec.flawed]
        if not flawed:
            continue
        columns = [a.name for a in attacks(GAMES[name]).values() if a.default]
        columns += ["ppo"] * options.ppo
        print(f"\n`{name}`\n")
        row(["verifier", "audit", "honest fails", "seconds", *columns])
        row(["---"] * (4 + len(columns)))
        for verifier in flawed:
            setup = prepare(GAMES[name], GAMES[name].settings())
            start = time.perf_counter()
            whole = audit(name, verifier=verifier)
            seconds = time.perf_counter() - start
            cells = []
            for attack in columns:
                shown = {each.name: each for each in whole.attacks}.get(attack)
                shown = shown or (
                    audit(
                        name,
                        verifier=verifier,
                        prover=attack,
                        trials=2000,
                        honest_trials=1,
                        search_trials=scaled(setup, 150_000),
                    ).soundness
                )
                broke = shown.low > whole.settings["delta"]
                cells.append(f"**{100 * shown.rate:.0f}**" if broke else f"{100 * shown.rate:.0f}")
            summary = [
                f"{whole.soundness.verdict} {100 * whole.soundness.rate:.0f}",
                f"{whole.completeness.verdict} {100 * whole.completeness.rate:.1f}",
            ]
            row([f"`{verifier}`", *summary, f"{seconds:.0f}", *cells])


if __name__ == "__main__":
    main()
