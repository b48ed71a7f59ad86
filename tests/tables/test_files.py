from pathlib import Path

import numpy as np
import pytest
from helpers import QUICK, make

import pacgym
from pacgym import InputError

CLEAN = "id,dose,cured\n1,0.5,1\n2,0.5,0\n3,0.5,1\n4,12.25,0\n5,-2,1\n"


def read(text, game="intervals", encoding="utf-8", **options):
    Path("t.csv").write_bytes(text.encode(encoding))
    columns = {"x": "dose", "y": "cured"} if game == "intervals" else {"x": "dose"}
    return make(game, population="t.csv", **columns | options).populations[0]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", ", "),
        "Trial 7,,\n,,\n" + CLEAN + ",,\n\n",
        'Vials of 2" bore\n' + CLEAN,
        "Dose,,\n,,\n" + CLEAN,
        "Dose\n" + CLEAN,
        "id;dose;cured\n1;0,500;1\n2;0,500;0\n3;0,500;1\n4;12,250;0\n5;-2,000;1\n",
        CLEAN.replace("dose,cured", '" Dose ",CURED'),
        CLEAN.replace(",1\n", ",Yes\n").replace(",0\n", ",no\n"),
        CLEAN.replace(",0\n", ",-1\n").replace("2,0.5", "2,0.50"),
        CLEAN.replace(",1\n", ",1.0\n").replace("-2", "−2"),
    ],
)
def test_a_table_as_people_save_it_reads_like_a_clean_one(text):
    line = read(text)
    assert line.left.tolist() == [-2, 0.5, 12.25]
    assert (5 * line.masses).tolist() == [[0, 1], [1, 2], [1, 0]]
    assert read(text, "distribution").masses == pytest.approx([0.2, 0.6, 0.2])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.replace("12.25", ""), "line 5, column 'dose': the value is missing"),
        (CLEAN.replace("12.25", "NA"), "line 5, column 'dose': the value is missing"),
        (CLEAN.replace("12.25", "12,25"), "line 5: 4 fields"),
        (CLEAN.replace("4,12.25", "12.25"), "line 5: 2 fields"),
        (CLEAN.replace("12.25", "12 mg"), "line 5, column 'dose': '12 mg' is not"),
        (CLEAN.replace("12.25", "1e999"), "not a plain finite number"),
        (CLEAN.replace("12.25", '"12,25"'), "another decimal mark"),
        (CLEAN.replace("0.5", "5").replace("12.25", '"1,225"'), "decimal or thousands"),
        (CLEAN.replace("12.25,0", "12.25,2"), "is not a label"),
        (CLEAN.replace("12.25,0", "12.25,-1"), "third label"),
        (CLEAN.replace("12.25", '"12.25'), "unexpected end of data"),
        (CLEAN.replace("cured", "well"), "'id', 'dose', 'well'"),
        (CLEAN.replace("id", "dose"), "two columns"),
        (CLEAN + CLEAN, "line 7 repeats the header"),
        ("dose,cured,trial\n" + CLEAN, "lines 1 and 2 both name"),
        ("dose;cured\n999;1\n1,000;0\n", "decimal or thousands"),
        ("id,dose,cured\n", "no rows"),
        ("", "nothing"),
    ],
)
def test_a_doubtful_table_gets_a_message_that_names_the_cause(text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)


def test_three_decimals_after_a_comma_are_decimals_among_semicolons():
    assert read("dose;cured\n1,000;1\n1,037;0\n").left.tolist() == [1, 1.037]


def test_a_value_that_is_a_columns_name_is_no_header():
    population = read("id,kind,dose\n1,dose,low\n2,rest,high\n", "distribution")
    assert population.masses.tolist() == [0.5, 0.5]


def test_the_end_of_a_markdown_block_is_no_category():
    with pytest.raises(InputError, match="line 5, column 'dose': '```' ends"):
        read("```csv\ndose\nlow\nhigh\n```\n", "distribution")


def test_gaps_in_a_single_column_are_never_dropped_in_silence():
    with pytest.raises(InputError, match="line 3, column 'dose': the value is missing"):
        read('dose\nlow\n""\nhigh\n', "distribution")
    (doubt,) = read("Title\ndose\r\nlow\r\n\r\n \r\nhigh\r\n\r\n", "distribution").doubts
    assert "2 empty line(s) were skipped, the first at line 4" in doubt
    assert not read("dose\nlow\nhigh\n\n\n", "distribution").doubts


@pytest.mark.parametrize("game", ["distribution", "intervals"])
def test_rows_between_two_stray_quotes_are_pointed_out(game):
    (doubt,) = read(CLEAN.replace("\n2,", '\n",').replace("\n4,", '\n",'), game).doubts
    assert "line 3: a quoted value takes in the next 2 line(s)" in doubt
    assert not read(CLEAN.replace("\n2,", '\n"two\nlines, here",'), game).doubts


def test_numbers_too_long_for_floats_are_pointed_out():
    line = read(f"dose,cured\n{2**53},1\n{2**53 + 1},0\n0,0\n")
    assert (len(line.left), "Subtract a constant" in line.doubts[0]) == (2, True)


def test_another_encoding_must_be_named():
    with pytest.raises(InputError, match="--encoding"):
        read(CLEAN, encoding="utf-16")
    assert (
        len(
            make("intervals", population="t.csv", x="dose", y="cured", encoding="utf-16")
            .populations[0]
            .left
        )
        == 3
    )


def test_words_are_categories_and_decide_n():
    assert read("dose\nlow\nhigh\nlow\nlow\n", "distribution").masses.tolist() == [0.25, 0.75]
    with pytest.raises(InputError, match="n is 7"):
        read(CLEAN, "distribution", n=7)


def test_accents_have_one_spelling_and_lookalikes_are_pointed_out():
    assert not read("dose\ncaf\u00e9\ncafe\u0301\ntea\n", "distribution").doubts
    population = read("dose\ncaf\u00e9\ncafe\u0301\ntea\nTea.\n", "distribution")
    assert sorted(population.masses) == [0.25, 0.25, 0.5]
    report = pacgym.audit("distribution", population=population, **QUICK)
    assert "'Tea.' and 'tea' were read as different" in report.warnings[0]


def test_a_space_that_does_not_break_is_a_space():
    assert read("dose\nx y\nx\u00a0y\nx\u202fy\nz\n", "distribution").masses.tolist() == [
        0.75,
        0.25,
    ]


def test_a_float32_vector_is_a_population(rng):
    masses = rng.dirichlet(np.ones(50))
    np.save("p.npy", masses.astype(np.float32))
    setup = make("distribution", population="p.npy")
    assert setup.settings.n == 50
    assert setup.populations[0].masses == pytest.approx(masses, rel=1e-6)


def test_pickles_cut_files_and_huge_vectors_are_refused():
    np.save("objects.npy", np.array([{}, {}]))
    np.save("huge.npy", np.zeros(10**6 + 1, np.int8))
    Path("cut.npy").write_bytes(Path("huge.npy").read_bytes()[:200])
    Path("empty.npy").touch()
    for name in ("objects.npy", "huge.npy", "cut.npy", "empty.npy", "absent.npy"):
        with pytest.raises(InputError, match=name):
            make("distribution", population=name)
