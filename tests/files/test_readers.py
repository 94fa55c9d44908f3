import bz2
import csv
import datetime as dt
import functools
import gzip
import io as stdio
import json
import lzma
import os
import tracemalloc
import zipfile

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from river_catdrift import io
from river_catdrift.core.frames import as_rows
from river_catdrift.evolution import Rejected

CLEAN = "room,degrees,visits\nhall,21.5,3\ncafé,-4.25,1200\nNA,?,\nNone,7,0\n"
ROWS = [
    {"room": "hall", "degrees": 21.5, "visits": 3},
    {"room": "café", "degrees": -4.25, "visits": 1200},
    {"room": "NA", "degrees": None, "visits": None},
    {"room": "None", "degrees": 7, "visits": 0},
]
JSON_LINES = "".join(json.dumps(row) + "\n" for row in ROWS)


def plain(batch):
    return [
        {name: None if value != value else value for name, value in row.items()} for row in as_rows(batch)
    ]


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    """The rows of a file with this content, and its bad lines as {number: reason}."""
    folder = tmp_path_factory.mktemp("read")

    def read(content, name="data.csv", **options):
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        items = list(io.read_batches(folder / name, **options))
        rows = [row for item in items if not isinstance(item, Rejected) for row in plain(item)]
        return rows, {item.line: item.reason for item in items if isinstance(item, Rejected)}

    return read


def zipped(**members):
    buffer = stdio.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return buffer.getvalue()


def parquet(table):
    buffer = stdio.BytesIO()
    pq.write_table(table, buffer)
    return buffer.getvalue()


def workbook(*sheets):
    book, buffer = openpyxl.Workbook(write_only=True), stdio.BytesIO()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(buffer)
    return buffer.getvalue()


EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
PARQUET = parquet(pa.Table.from_pylist(ROWS))
SAVED = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": EUROPEAN,
    "decimal commas and thousands": EUROPEAN.replace("1200", "1.200"),
    "quoted decimal commas": CLEAN.replace("21.5", '"21,5"').replace("-4.25", '"-4,25"'),
    "thousands": CLEAN.replace("1200", '"1,200"'),
    "bookkeeping minus": CLEAN.replace("-4.25", "(4.25)"),
    "full-width digits": CLEAN.replace("21.5", "２１．５"),
    "separate accents": CLEAN.replace("é", "e\u0301"),
    "byte-order mark": "\ufeff" + CLEAN,
    "utf-16": CLEAN.encode("utf-16"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "blank lines": "\n" + CLEAN.replace("\n", "\n\n  \n,,\n"),
    "title": "Rooms\n" + CLEAN,
    "title with a comma": "Rooms, March\n\n" + CLEAN,
    "padded title": "Rooms;;\n;;\n" + EUROPEAN,
    "comments": "# rooms, March\n# by hand\n" + CLEAN,
    "separator hint": "sep=;\n" + EUROPEAN,
    "spaces": CLEAN.replace(",", " , ").replace("hall", ' "hall"'),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "joined files": CLEAN.replace("NA,", "\ufeffroom,degrees,visits\nNA,"),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "zstd": pa.compress(CLEAN.encode(), "zstd", asbytes=True),
    "zip": zipped(a=CLEAN),
    "json lines": JSON_LINES,
    "json lines from windows": "\ufeff" + JSON_LINES.replace("\n", "\r\n\r\n"),
    "gzipped json lines": gzip.compress(JSON_LINES.encode()),
    "json array": json.dumps(ROWS),
    "indented json array": json.dumps(ROWS, indent=2).replace("\n", "\r\n"),
    "json array of arrays": json.dumps([ROWS[:1], ROWS[1:]]),
    "workbook": workbook([list(ROWS[0]), *(list(row.values()) for row in ROWS)]),
    "workbook with a cover, a title and numbers as text": workbook(
        [["Survey"]],
        [["Rooms"], [], *csv.reader(EUROPEAN.replace("1200", "1.200").splitlines(), delimiter=";")],
    ),
    "parquet": PARQUET,
    "gzipped parquet": gzip.compress(PARQUET),
}


@pytest.mark.parametrize("how", SAVED)
def test_files_as_people_save_them_give_the_clean_result(read, how):
    assert read(SAVED[how], "data") == (ROWS, {})


IN_DOUBT = {
    "'1,200' on line 2 could be a fraction or thousands": ("a\tb\nx\t1,200\n", {"decimal": "."}),
    "line 1 looks like data": ("x,1.5\ny,2\nx,3\n", {"header_line": 0}),
    "line 1 was taken for a header of 2 columns": ("Rooms, March\n" + CLEAN, {"header_line": 2}),
    "no name for column 2": ("a,,c\n1,2,3\n", {"header_line": 1}),
    "Pass --separator ' '": ("a b\n1 2\n3 4\n", {"separator": " "}),
    "line 2 can't be read.*--encoding": ("a,b\né,1\nü,2\n".encode("cp1252"), {"encoding": "cp1252"}),
    "--encoding such as utf-16-le": (CLEAN.encode("utf-16-le"), {"encoding": "utf-16-le"}),
}


@pytest.mark.parametrize("cause", IN_DOUBT)
def test_doubt_is_named_and_an_option_settles_it(read, cause):
    content, options = IN_DOUBT[cause]
    with pytest.raises(io.FileError, match=cause):
        read(content)
    rows, bad = read(content, **options)
    assert len(rows[0]) > 1
    assert not bad


UNREADABLE = {
    "'a' twice": "a,b,a\n1,2,3\n",
    "broken in object 4": json.dumps(ROWS, indent=2)[:-9],
    "cut short after object 4": json.dumps(ROWS)[:-1],
    "jq .rows": json.dumps({"rows": ROWS}, indent=2),
    "damaged or cut": zipped(**{"xl/workbook.xml": "", "other": ""}),
    "archive of 2 files": zipped(a=CLEAN, b=CLEAN),
    "cut short": gzip.compress(CLEAN.encode())[:-12],
    "damaged": PARQUET[:-20],
    "not CSV, JSON, Parquet or a workbook": bytes(range(256)) * 9,
}


@pytest.mark.parametrize("cause", UNREADABLE)
def test_unreadable_files_name_the_cause(read, cause):
    with pytest.raises(io.FileError, match=f"data.csv.*{cause}"):
        read(UNREADABLE[cause])


@pytest.mark.parametrize("content", ["", "\n\n", "a,b\n"])
def test_empty_files(read, content):
    assert read(content) == ([], {})


def test_bad_lines_are_numbered_and_cost_no_other_line(read):
    lines = [
        b"Title",
        b"a,b,c",
        *[b"x,y,1"] * 3,
        b"x,y",
        b'"two\nlines",y,2',
        b"x,y,1,9",
        b'x,"open,3',
        b"x,y,4",
    ]
    lines += [b'x,"q",5', b"x,\xff,1", b"x,y,6", b'x,y,"7']
    rows, bad = read(b"\n".join(lines))
    assert [row["c"] for row in rows] == [1, 1, 1, 2, 4, 5, 6]
    assert rows[3]["a"] == "two\nlines"
    assert list(bad) == [6, 9, 10, 13, 15]
    assert bad[6] == "it has 2 cells, and the header has 3"
    assert bad[10] == bad[15] == "a quote is not closed"


def test_bad_json_lines(read):
    rows, bad = read('{"a": 1}\n{"a": \n\n[1]\n' + "[" * 50_000 + '\n{"a": {"b": [2]}}\n', "data.jsonl")
    assert rows == [{"a": 1}, {"a": {"b": [2]}}]
    assert list(bad) == [2, 4, 5]
    assert list(read('{"a": [{}\n{}]}\n{}, {}\n', "data.jsonl")[1]) == [1, 2, 3]


def test_a_long_cell_is_read_and_an_endless_line_is_rejected(read):
    rows, bad = read(f"a,b\nx,1\n{'y' * 200_000},2\n{'z' * 6_000_000},3\nx,4\n")
    assert [row["b"] for row in rows] == [1, 2, 4]
    assert "longer than" in bad[4]


def test_types_may_change_late_and_line_numbers_hold_across_batches(read):
    count = 60_000
    body = "".join(f'{n},"some\nwords here"\n' for n in range(count))
    rows, bad = read(f"a,b\n{body}1.5,x\nragged\nunavailable,7\n")
    assert [row["a"] for row in rows] == [*range(count), 1.5, "unavailable"]
    assert list(bad) == [2 * count + 3]


def test_a_decimal_mark_may_first_appear_late(read):
    start = "a\tb\n" + "x\t1\n" * 2000
    assert read(start + "x\t1,234\nx\t0,5\n")[0][-2]["b"] == 1.234
    with pytest.raises(io.FileError, match="'1,234' on line 2002"):
        read(start + "x\t1,234\n")


def test_codes_and_long_ids_keep_their_identity(read):
    cells = ["007", "7", "9007199254740993", "9007199254740992", "192.168.100.200", "1_000", "inf", "1e-9"]
    rows, _ = read("a;b\n" + "".join(f"{cell};0,5\n" for cell in cells))
    expected = ["007", 7, 2**53 + 1, 2**53, "192.168.100.200", "1_000", float("inf"), 1e-9]
    assert [row["a"] for row in rows] == expected


def test_headers_that_pandas_writes(read):
    frame = pd.DataFrame([[0, 1], [1, 0], [0, 1]])
    assert read(frame.to_csv(index=False))[0] == [{"0": 0, "1": 1}, {"0": 1, "1": 0}, {"0": 0, "1": 1}]
    assert read(frame.set_axis(["a", "b"], axis=1).to_csv())[0][2] == {"column_1": 2, "a": 0, "b": 1}


def test_the_header_that_r_writes_is_one_name_short(read):
    assert read('"a","b"\n"Mazda",1,"x"\n"Fiat",2,"y"\n')[0][1] == {"column_1": "Fiat", "a": 2, "b": "y"}
    assert read("a\tb\n1\t5\tx\n2\t5\ty\n")[0][1] == {"column_1": 2, "a": 5, "b": "y"}


def test_a_json_array_is_streamed(read):
    rows = [{"n": n, "text": '}], {"' * 50} for n in range(12_000)]  # on one line, over the limit for a line
    assert read(json.dumps(rows), "data.json") == (rows, {})


LOGS = {
    "access": '10.0.0.{n} - - [13/Mar/2026:08:00:{n} +0100] "GET /{n} HTTP/1.1" 200 5 "-" "Bot (KHTML, like)"',
    "syslog": "Mar 13 08:00:{n} host sshd[{n}]: Accepted key for user{n} from 10.0.0.{n}",
    "python": "2026-03-13 08:00:{n},1{n} INFO worker {n} took a job",
    "bars": "2026-03-13 08:00:{n} | INFO | job {n} done",
    "prose": "Line {n} of a text with some words",
}


@pytest.mark.parametrize("kind", LOGS)
def test_a_log_is_refused_with_a_pointer_to_patterns(read, kind):
    lines = [LOGS[kind].format(n=n) + " and, more" * (n % 7 == 0) + " x" * (n % 2) for n in range(10, 60)]
    with pytest.raises(io.FileError, match="--pattern"):
        read("\n".join(lines))


def test_a_pattern_makes_columns_of_a_log(read):
    text = "GET /a 200 5\n\nrestarted\nPUT /b,c 404\n"
    rows, bad = read(text, pattern=r"^(?P<verb>[A-Z]+) \S+ (?P<status>\d+)( (?P<size>\d+))?")
    assert rows == [{"verb": "GET", "status": 200, "size": 5}, {"verb": "PUT", "status": 404, "size": None}]
    assert bad == {3: "the pattern doesn't fit it"}
    for pattern, cause in {
        r"(\w+)": "names no column",
        "(?P<a": "no regular",
        "(?P<a>z)": "fits none",
    }.items():
        with pytest.raises(ValueError, match=cause):
            read(text, pattern=pattern)


def test_a_version_keeps_its_spelling_and_a_reading_is_a_number(read):
    rows, _ = read("firmware,volts\n1.1,1.50\n1.1,1.10\n1.10,1.25\n")
    assert [list(row.values()) for row in rows] == [[1.1, 1.5], [1.1, 1.1], ["1.10", 1.25]]


def test_one_column_is_read_but_not_silently(read, caplog):
    assert read("a\nx:1\na\n")[0] == [{"a": "x:1"}, {"a": "a"}]
    assert "as one column" in caplog.text


def test_a_row_that_looks_like_the_header_is_kept(read):
    assert read("a,b\nb,a\na,b\n")[0] == [{"a": "b", "b": "a"}, {"a": "a", "b": "b"}]


def test_parquet_types(read):
    noon = dt.datetime(2026, 3, 1, 12)
    columns = {
        "word": pa.array(["a", None]).dictionary_encode(),
        "nothing": pa.array([None, None], pa.string()),
        "id": [2**60 + 1, None],
        "on": [True, None],
        "at": pa.array([noon, None], pa.timestamp("ns")),
        "tags": [["x"], []],
        "inner": [{"b": 1}, None],
    }
    first = {
        "word": "a",
        "nothing": None,
        "id": 2**60 + 1,
        "on": True,
        "at": noon,
        "tags": ["x"],
        "inner": {"b": 1},
    }
    assert read(parquet(pa.table(columns)))[0] == [first, {**dict.fromkeys(first), "tags": []}]


WORDS = st.text('ab ,;\t|"\n=é', max_size=6).map(lambda text: f"w{text}w")


@given(
    st.lists(st.tuples(WORDS, st.integers(), st.floats(-1e15, 1e15), WORDS), min_size=1),
    st.sampled_from(",;\t|"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_what_the_csv_module_writes_comes_back(read, rows, separator, quoting):
    text = stdio.StringIO()
    csv.writer(text, delimiter=separator, quoting=quoting).writerows([list("abcd"), *rows])
    assert read(text.getvalue(), decimal=".") == ([dict(zip("abcd", row)) for row in rows], {})


@pytest.mark.parametrize("lines", [["Title", "a;b", "x;1", "y;2"], ['{"a":"x","b":1}', '{"a":"y","b":2}']])
def test_a_live_pipe_gives_each_row_as_it_comes(tmp_path, lines):
    os.mkfifo(tmp_path / "pipe")
    with open(tmp_path / "pipe", "r+b", buffering=0) as pipe:
        reader = io.Reader(tmp_path / "pipe")
        batches = iter(reader)
        pipe.write(("\n".join(lines[:-1]) + "\n" + lines[-1][:2]).encode())
        assert plain(next(batches)) == [{"a": "x", "b": 1}]
        pipe.write(f"{lines[-1][2:]}\n".encode())
        assert plain(next(batches)) == [{"a": "y", "b": 2}]
        reader.close()
        assert list(batches) == []


def test_memory_does_not_grow_with_the_file(tmp_path):
    def peak(count):
        with open(tmp_path / "big.csv", "w") as file:
            file.write("a,b\n")
            file.writelines(f"{n},{'x' * 1000}\n" for n in range(count))
        tracemalloc.start()
        try:
            assert sum(len(batch["a"]) for batch in io.read_batches(tmp_path / "big.csv")) == count
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(60_000) < 15_000_000  # a quarter of the file


@pytest.mark.parametrize(
    ("name", "text"), [("in.jsonl", '{"a": 1}\n{"a": 2}\nbroken\n'), ("in.csv", "a,b\n1,x\n2,y\nbroken\n")]
)
def test_closing_at_a_bad_line_keeps_the_rows_before_it(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    reader, values = io.Reader(tmp_path / name), []
    for item in reader:
        if isinstance(item, Rejected):
            reader.close()
        else:
            values += [row["a"] for row in as_rows(item)]
    assert values == [1, 2]


def test_a_parquet_file_that_is_too_large_is_not_called_damaged(tmp_path, monkeypatch):
    pq.write_table(pa.table({f"c{n}": [1] for n in range(50)}), tmp_path / "wide.parquet")
    monkeypatch.setattr(pq, "ParquetFile", functools.partial(pq.ParquetFile, thrift_container_size_limit=10))
    with pytest.raises(io.FileError, match="too large"):
        list(io.read_batches(tmp_path / "wide.parquet"))


USAGE = "room,kwh\n" + "hall,2.5\nloft,4\nhall,\n" * 10


@pytest.mark.parametrize("last", ["Total,65", "Summe,65.1\n,\n", ",65", "合計,65\n"])
def test_a_last_row_of_totals_is_reported_and_left_out(read, last):
    assert read(USAGE + last) == (read(USAGE)[0], {32: "it holds the totals of the rows above"})


@pytest.mark.parametrize("last", ["Total,4", "attic,900", "hall,65", "08:00,65", "attic,65\nhall,3"])
def test_a_row_that_may_be_data_is_not_taken_for_totals(read, last):
    rows, bad = read(USAGE + last)
    assert (len(rows), bad) == (30 + len(last.splitlines()), {})


def test_totals_are_known_across_blocks(read):
    rows, bad = read("n,kwh\n" + "".join(f"{n},2\n" for n in range(150_000)) + "Total,300000\n")
    assert (len(rows), rows[-1], list(bad)) == (150_000, {"n": 149_999, "kwh": 2}, [150_002])


@pytest.mark.parametrize(
    ("start", "name", "n_rows", "said"),
    [
        ("Door log\n\nstate\n", "state", 40, "line 1 for a title"),
        ("# Door log\n# March\nstate\n", "state", 40, "line 1 for a title"),
        ("door state\nstarting\n", "door state", 41, "--header-line 2"),
        ("state\n\n", "state", 40, ""),
    ],
)
def test_a_title_above_one_column_is_skipped_only_if_it_is_set_apart(read, caplog, start, name, n_rows, said):
    rows, _ = read(start + "open\nshut\n" * 20)
    assert (list(rows[0]), len(rows)) == ([name], n_rows)
    assert said in caplog.text and ("title" in caplog.text) == bool(said)
