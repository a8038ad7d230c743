import gzip
from datetime import date

import duckdb
import numpy as np
import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dialin.errors import InvalidData
from dialin.wire.task import Reading
from dialin_models.reading import delimited, describe, grid, read_table
from tests.models.helpers import shop, write

HEADER = ["city", "price", "rooms", "sold"]
ROWS = [
    ["Zürich", "1234.5", "3", "2024-01-15"],
    ["New York", "-20.25", "", "2024-02-03"],
    ["Zürich", "1000000", "2", "2023-12-31"],
    ["Lyon", "0.125", "4", "2024-03-01"],
] * 4


def text(rows=None, separator=",", end="\n"):
    return "".join(separator.join(row) + end for row in rows or [HEADER, *ROWS])


def changed(column, *cells):
    return [HEADER, *([*row[:column], cells[at % 4], *row[column + 1 :]] for at, row in enumerate(ROWS))]


def cells(table):
    return [column.strings().tolist() for column in table.columns.values()]


@pytest.fixture
def read(tmp_path):
    def read(content, **reading):
        (tmp_path / "file").write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(tmp_path / "file", Reading(**reading))

    return read


SAME = {
    "clean": text(),
    "semicolons": text(separator=";"),
    "tabs": text(separator="\t"),
    "pipes": text(separator="|"),
    "padded": text(separator=" ,  "),
    "windows lines": text(end="\r\n"),
    "old mac lines": text(end="\r"),
    "spaces": text([[f'"{cell}"' for cell in row] for row in [HEADER, *ROWS]], "   "),
    "bom": text().encode("utf-8-sig"),
    "utf-16": text(separator="\t").encode("utf-16"),
    "windows-1252": text().encode("cp1252"),
    "separate accents": text().replace("ü", "u\u0308", 1),
    "another case": text().replace("Lyon", "LYON", 1),
    "title": "Sales report,,,\n,,,\n" + text(),
    "comments": "# exported 2024-06-02\n# rows: 16\n" + text() + "# end\n",
    "details": "Author:,Finance,,\nRows:,16,,\n\n" + text(),
    "sep line": "sep=;\n" + text(separator=";"),
    "two headers": "Place,Figures,,\n" + text(),
    "units": text([HEADER, ["", "EUR", "count", ""], *ROWS]),
    "empty rows": text([HEADER, *ROWS[:2], [""], ["", "", "", ""], ["  "], *ROWS[2:], ["", "", "", ""]]),
    "repeated header": text([HEADER, *ROWS[:8], HEADER, *ROWS[8:]]),
    "total": text() + "Total,4004857.5,36,\n",
    "trailing separator": text(end=",\n"),
    "gap words": text(changed(2, "3", "NA", "2", "4")).replace("NA", "?", 1).replace("NA", "#DIV/0!", 1),
    "decimal commas": text(changed(1, "1234,5", "-20,25", "1000000", "0,125"), ";"),
    "thousands points": text(changed(1, "1.234,5", "-20,25", "1.000.000", "0,125"), ";"),
    "thousands spaces": text(changed(1, "1\xa0234,5", "−20,25", "1\u202f000\u202f000", "0,125"), ";"),
    "thousands commas": text(changed(1, '"1,234.5"', "-20.25", '"1,000,000"', "0.125")),
    "accounting": text(changed(1, '"$1,234.50"', "($20.25)", '"$1,000,000"', "$0.125")),
    "day first": text(changed(3, "15/01/2024", "03/02/2024", "31/12/2023", "01/03/2024")),
    "month first": text(changed(3, "1/15/24", "2/3/24", "12/31/23", "3/1/24 12:00 AM")),
    "dotted dates": text(changed(3, "15.01.2024", "3.2.2024", "31.12.2023", "01.03.2024")),
    "month names": text(
        changed(3, "15 Jan 2024", '"February 3, 2024"', "31-Dec-23", "2024-03-01T01:00+01:00")
    ),
}


@pytest.mark.parametrize("variant", SAME)
def test_a_file_as_people_save_it_reads_like_the_clean_one(read, variant):
    table = read(SAME[variant])
    assert table.names == HEADER
    assert [column.kind for column in table.columns.values()] == ["string", "number", "number", "time"]
    assert cells(table) == [list(column) for column in zip(*ROWS, strict=True)]


@pytest.mark.parametrize(
    "variant", ["title", "comments", "units", "repeated header", "total", "windows-1252"]
)
def test_what_is_passed_over_or_guessed_is_noted(read, variant):
    assert read(SAME[variant]).notes
    assert not read(SAME["clean"]).notes


@pytest.mark.parametrize(
    ("content", "names", "rows"),
    [
        (text(ROWS), ["column1", "column2", "column3", "column4"], 16),
        ("p,x,s\ne,x,y\ne,b,s\n" * 5, ["column1", "column2", "column3"], 15),
        ("class,cap\n" + "p,x\ne,x\ne,b\n" * 5, ["class", "cap"], 15),
        ("0,1,2\n" + "0.5,1.5,1\n" * 5, ["0", "1", "2"], 5),
        ("country,2019,2020,2021\nChad,5,7,3\nPeru,1,9,4\n", ["country", "2019", "2020", "2021"], 2),
        ("400.5,402.5,label\n" + "0.5,1.5,1\n" * 5, ["400.5", "402.5", "label"], 5),
        ('"a" "b"\n"r1" 1 2\n"r2" 3 4\n' + '"r3" 5 6\n' * 9, ["column1", "a", "b"], 11),
        (",x\n0,1.5\n1,2.5\n", ["column1", "x"], 2),
        ("x,x,\n1,2,3\n", ["x", "x_2", "column3"], 1),
        ("x\n1.5\n", ["x"], 1),
        ("review\nGood, but slow\nAwful from start to end\nFine\n", ["review"], 3),
        ("about 39,a,5\n" + "40,a,6\n41,b,7\n" * 9, ["column1", "column2", "column3"], 19),
    ],
)
def test_finds_the_header_or_its_absence(read, content, names, rows):
    table = read(content)
    assert (table.names, table.rows) == (names, rows)


def test_a_last_row_that_only_begins_like_a_total_is_data(read):
    assert read("film,year,score\nAlien,1979,8.5\nTotal Recall,1990,7.5\n").rows == 2


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_the_encoding_is_found_when_accents_come_late(read, encoding):
    table = read(("city,n\n" + "Oslo,1\n" * 45_000 + "Zürich,2\n").encode(encoding))
    assert table.columns["city"].levels == ("Oslo", "Zürich")


def test_the_header_flag_overrides_the_guess(read):
    assert read("1,7\n3,4\n5,6\n", header=True).names == ["1", "7"]
    assert read("a,b\n3,4\n5,6\n", header=False).rows == 3


def test_ambiguous_numbers_and_dates_name_the_flag_that_settles_them(read):
    content = "amount;day\n1.234;01/02/2024\n12.500;03/04/2024\n980;05/06/2024\n"
    amount, day = describe(read(content))
    assert "--decimal" in amount.note and "'1.234'" in amount.note
    assert "--day-first" in day.note
    assert [c[0] for c in cells(read(content, decimal=",", day_first=True))] == ["1234", "2024-02-01"]
    assert [c[0] for c in cells(read(content, decimal=".", day_first=False))] == ["1.234", "2024-01-02"]


def test_another_column_settles_an_ambiguous_one(read):
    assert cells(read("a;b\n1.234;0,5\n980;1,25\n"))[0] == ["1234", "980"]
    assert cells(read("a;b\n1.234;0.5\n980;1.25\n"))[0] == ["1.234", "980"]


def test_codes_keep_their_spelling(read):
    table = read(
        "zip,land,gene,id,part\n01234,NA,Aa,12345678901234567,1_2\n99999,DE,AA,12345678901234568,3\n7,FR,aa,1,4\n"
    )
    assert [column.levels[0] for column in table.columns.values()] == [
        "01234",
        "NA",
        "Aa",
        "12345678901234567",
        "1_2",
    ]
    assert all(len(column.levels) == 3 for column in table.columns.values())


def test_a_stray_word_among_numbers_is_a_gap_and_is_pointed_out(read):
    column = read("x,y\n" + "".join(f"{at}.5,1\n" for at in range(30)) + "about 7,1\n").columns["x"]
    assert column.kind == "number" and np.isnan(column.values[-1])
    assert "'about 7' in data row 31" in column.note
    assert read("x,y\n" + "0,1\n1,1\n2,1\n3+,1\n" * 9).columns["x"].kind == "string"


def test_stray_quotes_join_no_rows_but_quoted_line_breaks_do(read):
    stray = read('Fine\t1\n"So bad\t0\nGood\t1\nNot "that"\t0\nOk then\t1\n')
    assert cells(stray)[0] == ["Fine", '"So bad', "Good", 'Not "that"', "Ok then"]
    broken = read('text,y\n"one, two\nthree",1\nfour,0\nfive,1\n')
    assert cells(broken)[0] == ["one, two\nthree", "four", "five"]
    assert cells(read('a,b,y\n"say \\"hi\\", ok",2,1\nx,3,0\n'))[0] == ['say "hi", ok', "x"]


@pytest.mark.parametrize(
    ("content", "reading", "cause"),
    [
        (b"", {}, "empty"),
        (b" \n\n", {}, "empty"),
        ("a,b\n", {}, "no rows"),
        (bytes(range(256)) * 9, {}, "binary"),
        (bytes(900), {}, "binary"),
        (gzip.compress(b"a,b\n1,2\n", mtime=0), {}, "gzip"),
        ('[{"a": 1}]', {}, "JSON"),
        (b"PK\x03\x04 cut short", {}, "damaged"),
        (b"PAR1 cut short", {}, "Parquet"),
        (b"\xd0\xcf\x11\xe0 cut short", {}, "workbook"),
        (text() + "Lyon,1,2,2024-01-01,5\n", {}, "Row 18 has 5 cells"),
        (text() + '"Lyon,1\n' + text(ROWS), {}, "Line 18 opens a quote"),
        (text(), {"encoding": "klingon"}, "no encoding"),
        (text(), {"encoding": "ascii"}, "--encoding"),
        (text(), {"separator": "::"}, "--separator"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(read, content, reading, cause):
    with pytest.raises(InvalidData, match=cause):
        read(content, **reading)


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(
    st.lists(
        st.sampled_from([*',;\t\n\n\n" .-e1902aé:/', "NA", "Total", "2024-01-31", "\r", "\0"]), max_size=40
    )
)
def test_any_text_is_read_or_refused_clearly(tmp_path_factory, pieces):
    file = tmp_path_factory.getbasetemp() / "any"
    file.write_bytes("".join(pieces).encode())
    try:
        table = read_table(file)
    except InvalidData as error:
        assert str(error).endswith(".")
    else:
        assert {len(column.values) for column in table.columns.values()} == {table.rows}
        assert len(describe(table)) == len(table.names)


def test_reads_the_table_in_a_workbook(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes come first"])
    sheet = book.create_sheet("Data")
    for row in [[], [None, "Report"], [None, *HEADER, "tiny"]]:
        sheet.append(row)
    for city, price, rooms, sold in ROWS:
        sheet.append(
            [None, city, float(price), int(rooms) if rooms else None, date.fromisoformat(sold), 1.25e-12]
        )
    book.save(tmp_path / "book")
    table = read_table(tmp_path / "book")
    assert cells(table) == [*map(list, zip(*ROWS, strict=True)), ["1.25e-12"] * 16]
    assert "'Data'" in table.notes[0]
    with pytest.raises(InvalidData, match="no sheet 'x'"):
        read_table(tmp_path / "book", Reading(sheet="x"))


def test_reads_parquet_with_its_own_types(tmp_path):
    query = """FROM (VALUES (1.5::DECIMAL(4, 1), true, DATE '2024-01-15', 9007199254740993, 'a'),
                            (NULL, NULL, NULL, 1, NULL)) t("a ""b""\", ok, day, id, word)"""
    duckdb.sql(query).write_parquet(str(tmp_path / "plain"))
    table = read_table((tmp_path / "plain").rename(tmp_path / "odd [1]*"))
    assert table.names == ['a "b"', "ok", "day", "id", "word"]
    assert cells(table) == [
        ["1.5", ""],
        ["True", ""],
        ["2024-01-15", ""],
        ["9007199254740993", "1"],
        ["a", ""],
    ]


def test_reads_npz_and_never_unpickles(tmp_path):
    x, y = np.arange(12.0).reshape(6, 2), np.array(list("abbaab"))
    np.savez(tmp_path / "split.npz", y_train=y[:4], x_test=x[4:], x_train=x[:4], y_test=y[4:])
    table = read_table(tmp_path / "split.npz")
    assert (table.names, table.test_from, cells(table)[2]) == (["x1", "x2", "y"], 4, list(y))
    np.savez(tmp_path / "objects.npz", x=x, y=y.astype(object))
    np.savez(tmp_path / "uneven.npz", x=x, y=y[:5])
    for name, cause in (("objects", "cannot be read"), ("uneven", "same number of rows")):
        with pytest.raises(InvalidData, match=cause):
            read_table(tmp_path / f"{name}.npz")


@pytest.mark.parametrize(
    "ending", ["", "Total,1,,,1,\n", "7,many,Oslo,2024-01-01,1,low\n", ",,,,,\n", "7,1\n"]
)
def test_a_large_file_reads_as_it_would_if_small(tmp_path, monkeypatch, ending):
    file = write(tmp_path / "large", shop(2500))
    file.write_bytes(
        b"Title\r\n" + file.read_bytes().replace(b",5,", b",NA,") + ending.replace("\n", "\r\n").encode()
    )
    small = read_table(file)
    monkeypatch.setattr(delimited, "LARGE_BYTES", 0)
    monkeypatch.setattr(grid, "_BLOCK_CELLS", 1)
    large = read_table(file)
    assert (large.names, large.notes, cells(large)) == (small.names, small.notes, cells(small))


@pytest.mark.parametrize("gap", ["NaN", "n/a"])
def test_a_first_row_whose_only_number_is_a_gap_is_not_taken_for_a_header(tmp_path, gap):
    lines = [f"sentence number {index}\t{index % 2 if index else gap}" for index in range(30)]
    (tmp_path / "file").write_text("\n".join(lines))
    table = read_table(tmp_path / "file")
    assert (table.rows, table.names) == (30, ["column1", "column2"])


@pytest.mark.parametrize("first", ["what a slow film it was\tabout 0", "What a slow film it was.\tbad"])
def test_a_first_row_that_could_be_data_is_not_silently_taken_for_a_header(tmp_path, first):
    file, rest = tmp_path / "file", "".join(f"\nthis is sentence number {n}\t{n % 2}" for n in range(30))
    file.write_text(first + rest)
    with pytest.raises(InvalidData, match="--no-header"):
        read_table(file)
    assert [read_table(file, Reading(header=header)).rows for header in (True, False)] == [30, 31]
    file.write_text("What did you think of the film?\tscore" + rest)
    assert read_table(file).names[1] == "score"
