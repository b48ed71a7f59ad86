"""An option is declared once, with its check."""

from dataclasses import dataclass

import pytest

import pacgym
from pacgym import InputError, parts
from pacgym.options import whole


@dataclass(frozen=True, kw_only=True)
class Mine(parts.Settings):
    samples: int | None = parts.option(30, "another default")
    per_batch: int | None = parts.option(None, "", check=whole(1, 9))
    strict: bool = parts.option(False, "")


def test_a_check_gives_the_value_that_is_kept_and_is_not_asked_about_a_default_of_none():
    assert (Mine().per_batch, repr(Mine(per_batch=3.0).per_batch)) == (None, "3")


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"per_batch": 10}, "per-batch must be from 1 to 9, not 10"),
        ({"samples": -5}, "samples must be from 2"),
        ({"strict": "false"}, "strict must be true or false"),
        ({"epsilon": None}, "epsilon must be a finite number"),
        ({"feedback": "scor"}, "did you mean 'score'"),
    ],
)
def test_a_bad_value_is_refused_by_name_even_in_an_option_declared_again(given, cause):
    with pytest.raises(InputError, match=cause):
        Mine(**given)


def test_none_stands_for_the_default_of_a_declared_keyword_but_excuses_no_unknown_one():
    assert pacgym.budget("distribution", epsilon=None, missing=None).settings["epsilon"] == 0.1
    with pytest.raises(InputError, match="did you mean 'epsilon'"):
        pacgym.budget("distribution", epsilom=None)


def test_help_explains_each_keyword_as_its_flag_does():
    assert (
        ":seeds: how many seeds, from 0, each task is played at (default: 3)"
        in pacgym.bench.__doc__
    )
