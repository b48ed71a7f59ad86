import lzma
from pathlib import Path

import numpy as np
import pytest
from helpers import LYING, QUICK, make

import pacgym
from pacgym import InputError
from pacgym.core.registry import GAMES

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
        (CLEAN + "\x1a", "line 7: .* marks the end of a DOS file"),
        ("id,dose,cured\n", "no rows"),
        ("", "is empty"),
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


@pytest.mark.parametrize("top", ["dose,id", "id,dose", '"dose","id"'])
def test_files_that_excel_saved_are_not_joined_in_silence(top):
    with pytest.raises(InputError, match="line 122 repeats the header"):
        read(2 * (f"\ufeff{top}\n" + 60 * "low,a\nhigh,b\n"), "distribution")


def test_a_repeated_header_is_found_from_a_column_whose_name_is_a_number():
    with pytest.raises(InputError, match="line 4 repeats the header"):
        read(2 * "land,2020\na,7\nb,8\n", "distribution", x="2020")


@pytest.mark.parametrize(
    "text",
    ["| dose | id |\n|:---|---:|\n| low | 1 |\n", "dose,id\n----,--\nlow,1\n", "dose\n----\nlow\n"],
)
def test_a_rule_under_the_header_is_no_row(text):
    with pytest.raises(InputError, match="line 2: it is a rule"):
        read(text, "distribution")


def test_a_first_row_of_single_dashes_is_a_row():
    assert read("dose,id\n-,-\nlow,1\n", "distribution").masses.tolist() == [0.5, 0.5]


def test_the_end_of_a_markdown_block_is_no_category():
    with pytest.raises(InputError, match="line 5, column 'dose': '```' ends"):
        read("```csv\ndose\nlow\nhigh\n```\n", "distribution")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("dose\nlow\nhigh\n(2 rows)\n", "line 4.*a database's count of the rows"),
        ("dose|id\nlow|1\nhigh|2\n(2 rows)\n", "line 4.*a database's count of the rows"),
        (" dose | id\n------+----\n low  |  1\n(1 row)\n", "line 2: it is a rule"),
    ],
)
def test_what_psql_prints_around_the_rows_is_named(text, cause):
    with pytest.raises(InputError, match=cause):
        read(text, "distribution")


@pytest.mark.parametrize("value", [r'"say \"hi\""', r'"5\" disk"', r'"a\",b"', r'"a\""'])
def test_a_quotation_mark_that_a_backslash_escapes_is_named(value):
    with pytest.raises(InputError, match=r'line 3: .*written "", and not \\"'):
        read(f"dose,id\nlow,1\n{value},2\nhigh,3\n", "distribution")


def test_a_quoted_value_may_end_in_a_backslash():
    assert read('dose,id\n"C:\\",1\nlow,2\n', "distribution").masses.tolist() == [0.5, 0.5]


def test_an_empty_line_in_a_single_column_is_a_missing_value():
    for text in ('dose\nlow\n""\nhigh\n', "dose\r\nlow\r\n\r\n \r\nhigh\r\n\r\n"):
        with pytest.raises(InputError, match="line 3, column 'dose': the value is missing"):
            read(text, "distribution")
    assert read("dose\nlow\nhigh\n\n\n", "distribution").masses.tolist() == [0.5, 0.5]


@pytest.mark.parametrize("top", [",name,ssn\n", ""])
def test_a_column_that_is_not_found_shows_no_value_of_another(top):
    with pytest.raises(InputError, match="has no column 'dose'") as raised:
        read(top + "0,Ann,900-11\n1,Bob,900-12\n", "distribution")
    assert "900" not in str(raised.value)


def test_an_edge_list_with_more_columns_shows_none_of_them():
    Path("t.csv").write_text("1,2,900-11-0000\n2,3,900-11-0001\n")
    with pytest.raises(InputError, match="line 1: it is not two vertex numbers") as refusal:
        make("perfect-matching", population="t.csv")
    assert "900" not in str(refusal.value)


def test_a_fault_below_empty_rows_has_its_own_line():
    with pytest.raises(InputError, match="line 8, column 'dose': '12 mg' is not"):
        read(CLEAN.replace("\n4,12.25", "\n\n,,\n,\n4,12 mg"))


@pytest.mark.parametrize("game", ["distribution", "intervals"])
def test_rows_between_two_stray_quotes_are_refused(game):
    with pytest.raises(InputError, match="line 3: a quoted value takes in the next 2 line"):
        read(CLEAN.replace("\n2,", '\n",').replace("\n4,", '\n",'), game)
    assert "5 rows" in read(CLEAN.replace("\n2,", '\n"two\nlines, here",'), game).name


def test_whole_numbers_that_would_merge_on_a_line_are_refused():
    with pytest.raises(InputError, match=r"line 2, column 'dose'.*subtract a constant"):
        read(f"dose,cured\n{2**53},1\n{2**53 + 1},0\n0,0\n")
    assert len(read(f"dose,cured\n{2**53},1\n{2**54},0\n0,0\n").left) == 3


def test_a_point_on_a_line_may_have_leading_zeros():
    assert read("dose,cured\n007,1\n010.5,0\n").left.tolist() == [7, 10.5]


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
    assert not read("dose\ncaf\u00e9\ncafe\u0301\ntea\n", "distribution").warnings
    population = read("dose\ncaf\u00e9\ncafe\u0301\ntea\nTea.\n", "distribution")
    assert sorted(population.masses) == [0.25, 0.25, 0.5]
    report = pacgym.audit("distribution", population=population, **QUICK)
    assert "'Tea.' and 'tea' are different" in report.warnings[0]


@pytest.mark.parametrize("hidden", ["\u200b", "\u00ad", "\x00"])
def test_names_that_differ_in_a_character_that_does_not_show_are_pointed_out(hidden):
    population = read(f"dose\ntea\nte{hidden}a\n", "distribution")
    assert len(population.masses) == 2
    assert repr(f"te{hidden}a") in population.warnings[0]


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


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize(
    "top",
    [
        'dose,"weight\nkg, net"\n',
        '"weight\n\nkg",dose\n',
        '"dose\n","weight\nkg"\n',
        'dose, "weight\nkg" \n',
        '"Counts by\ndose, and weight\n",\ndose,"weight\nkg"\n',
        '"Counts by\nweight,dose\nin 2024",\ndose,weight\n',
    ],
)
def test_a_quoted_line_break_in_a_header_or_a_title_makes_no_row(top, separator, newline):
    text = (top + "a,a\nb,b\nb,b\n").replace(",", separator).replace("\n", newline)
    population = read(text, "distribution")
    assert (population.name, population.warnings) == ("t.csv [dose: 3 rows, 2 values]", ())
    assert population.masses == pytest.approx([1 / 3, 2 / 3])


def test_a_wrapped_name_names_its_column_and_lines_below_keep_their_numbers():
    text = 'id,"net\nweight"\n1,a\n2,b\n'
    assert read(text, "distribution", x="net weight").masses.tolist() == [0.5, 0.5]
    with pytest.raises(InputError, match="line 5, column 'net weight': the value is missing"):
        read(text + "3,NA\n", "distribution", x="net weight")


def test_a_stray_quote_in_a_title_does_not_hide_the_header():
    text = '"Trial 7\nid,dose,bore\n1,a,2"\n2,b,3\n'
    assert read(text, "distribution").masses.tolist() == [0.5, 0.5]


@pytest.mark.parametrize(
    ("text", "x", "line"),
    [
        ("1,5\n3,5\n2,7\n1,5\n3,7\n4,7\n", "2", 3),
        ("a;1\nb;2\nc;3\nd;4\n", "2", 2),
        ("id,kind\n1,5\n2,7\n3,5\n4,7\n", "2", 3),
        ("5\n1\n7\n8\n", "1", 2),
        ("2019,5\n2020,7\n2021,5\n2022,5\n", "2020", 2),
    ],
)
def test_a_row_of_data_below_others_is_no_header(text, x, line):
    with pytest.raises(InputError, match=f"line {line}: '{x}' seems to be a value.*has no header"):
        read(text, "distribution", x=x)


@pytest.mark.parametrize(("text", "x"), [("1,2\n3,4\n5,6\n", "1"), ("a,1\nb,2\nc,3\nd,4\n", "b")])
def test_a_header_that_may_be_data_is_refused(text, x):
    with pytest.raises(InputError, match="give --no-header"):
        read(text, "distribution", x=x)


@pytest.mark.parametrize(
    ("top", "x"),
    [
        ("0,1", "1"),
        (",0", "0"),
        ("10,20", "20"),
        ("2019,2020", "2020"),
        ("Sales,\nrows,3\n2019,2020", "2020"),
    ],
)
def test_years_and_the_numbers_that_pandas_writes_are_headers(top, x):
    population = read(f"{top}\n4,7\n5,7\n6,8\n7,7\n", "distribution", x=x)
    assert (population.masses.tolist(), population.warnings) == ([0.75, 0.25], ())


@pytest.mark.parametrize("game", [name for name, game in LYING.items() if game.read_population])
def test_every_game_keeps_a_tables_warning(game):
    Path("t.csv").write_text("id,x,y\n1,0.2,0\n2,,0\n3,0.5,0\n4,0.3,1\n")
    y = None if game in ("distribution", "portfolio") else "y"
    named = {"dataset": {"columns": ["x"]}, "model": {"y": "y", "predictions": "x"}}
    settings = GAMES[game].settings(**named.get(game, {"x": "x", "y": y}), missing="drop")
    warnings = GAMES[game].read_population(Path("t.csv"), settings).warnings
    assert sum("1 of 4 rows had a missing value" in doubt for doubt in warnings) == 1


def test_a_vertexs_name_is_quoted_in_a_message():
    with pytest.raises(InputError, match=r"vertex '\\x1b\[31mc' has an edge to itself"):
        read("dose,to\na,b\n\x1b[31mc,\x1b[31mc\n", "matching", y="to")


def test_a_table_packed_in_another_way_is_refused_for_its_format():
    Path("t.csv.xz").write_bytes(lzma.compress(CLEAN.encode()))
    with pytest.raises(InputError, match=r"in the \.xz format"):
        make("distribution", population="t.csv.xz", x="dose")


def test_years_below_a_title_and_an_empty_line_are_a_header():
    population = read("Printed,2024\n\nland,2020\na,7\nb,7\nc,8\nd,7\n", "distribution", x="2020")
    assert population.masses.tolist() == [0.75, 0.25]


def test_options_that_a_file_has_no_use_for_are_refused():
    np.save("p.npy", np.full((4, 2), 1 / 8))
    with pytest.raises(InputError, match="--x and --y do not apply"):
        make("shattered", population="p.npy", x="a", y="b")
    Path("edges.txt").write_text("0 1\n1 2\n")
    with pytest.raises(InputError, match="--weight does not apply"):
        make("matching", population="edges.txt", weight="n")
