"""How a study's file is read into cells."""

from pathlib import Path

import pytest

import pacgym
from pacgym.lab.sweeps.study import read_study


def cells(text):
    Path("s.toml").write_bytes(text.encode())
    return read_study(Path("s.toml"))[0]


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ('[[grid]]\nn = 3\n[[grid]]\ngame = "intervals"\nn = 4', "n"),
        ('command = ["audit", "frontier"]\nlargest-harm = true', "largest_harm"),
        ("n = 3\n[grid]\nn = 4", "n"),
    ],
)
def test_an_option_that_misses_its_cells_is_refused(text, name):
    with pytest.raises(pacgym.InputError, match=f": {name} .*has no effect"):
        cells('game = "distribution"\n' + text)


def test_grids_share_the_top_and_an_option_goes_to_the_games_that_have_it():
    found = cells(
        '\ufeffSeed = [0, 1]\r\n[[grid]]\r\ngame = ["distribution", "intervals"]\r\n'
        'n = [1e2, 200]\r\nd = 3\r\n[[grid]]\r\ngame = "distribution"\r\nn = 100\r\nseed = [1, 2]'
    )
    sizes = {(each["game"][0], each.get("n", each.get("d")), each["seed"]) for each in found}
    assert len(found) == 7
    assert sizes == {("d", 100, 2)} | {
        (*pair, seed) for pair in (("d", 100), ("d", 200), ("i", 3)) for seed in (0, 1)
    }


def test_an_option_whose_value_is_a_list_takes_a_list_of_lists_for_an_axis():
    found = cells('game = "coverage"\nlook-at = [5, 20]\nmean-range = [[0, 0.5], [0.2, 0.8]]')
    assert [(each["look_at"], each["mean_range"]) for each in found] == [
        ([5, 20], [0, 0.5]),
        ([5, 20], [0.2, 0.8]),
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("n = 3", "name a game"),
        ("game = distribution", "line 1"),
        ('game = "chess"', "unknown game"),
        ('game = "intervals"\nn = 3', "unknown option 'n'"),
        ('game = "intervals"\nseeds = [1]', "did you mean 'seed'"),
        ('game = "intervals"\nseed = []', "empty list"),
        ('game = "intervals"\nepsilon = nan', "must be a number"),
        ('game = "intervals"\npopulation = ""', "population is empty"),
        ('game = "intervals"\ncommand = "prove"', "unknown command"),
        ('game = "intervals"\nhonest-trials = 1\nhonest_trials = 2', "given twice"),
        ("".join(f"{name} = {[*range(1000)]}\n" for name in "abcde"), "10,000"),
        ("#" * 2**21, "over the limit"),
        ("a = " + "[" * 10**5, "s.toml"),
    ],
    ids=lambda each: each[:20],
)
def test_a_bad_study_gets_a_message_that_names_the_cause(text, cause):
    with pytest.raises(pacgym.InputError, match=cause):
        cells(text)
