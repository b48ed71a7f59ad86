"""Give every flawed verifier its default audit, and print the table of docs/attacks.md."""

import argparse
import tempfile

import pacgym


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("games", nargs="*", help="default: all")
    parser.add_argument("--workers", type=int)
    options = parser.parse_args()
    print(
        "| game | verifier | soundness | honest prover fails | broken by |\n|---|---|---|---|---|"
    )
    for game in pacgym.games():
        flawed = [verifier.name for verifier in game.verifiers if verifier.flawed]
        for verifier in flawed if game.name in options.games or not options.games else ():
            with tempfile.TemporaryDirectory() as out:
                found = pacgym.audit(game.name, verifier=verifier, workers=options.workers, out=out)
            broke = sorted(a.name for a in found.attacks if a.low > found.settings["delta"])
            names = (
                f"{len(broke)} attacks" if len(broke) > 4 else ", ".join(f"`{n}`" for n in broke)
            )
            print(
                f"| `{game.name}` | `{verifier}` | {found.soundness.rate:.0%}, "
                f"`{found.soundness.verdict}` | {found.completeness.rate:.1%} | {names} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
