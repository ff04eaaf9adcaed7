"""Every format in and out, and the limits on a file."""

import bz2
import datetime as dt
import gzip
import io
import json
import lzma
import os
import threading
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from sslkit_app.__main__ import main
from sslkit_app.files import limits

N = 40
TRUTH = ["+ve", "-ve"] * (N // 2)
NOTES = "=hot black beans", 'green, "leaves" now'
FRAME = pd.DataFrame(
    {
        "size": [round(5 * (i % 2) + i / 7, 2) for i in range(N)],
        "visits": np.arange(N) % 7,
        "day": pd.date_range("2024-01-01", periods=N, freq="5D"),
        "note": [f"  {NOTES[i % 2]} {i % 3}" for i in range(N)],
        "label": TRUTH[:8] + [None] * (N - 8),
    }
)
CSV = FRAME.to_csv(index=False).encode()
RECORDS = json.loads(FRAME.assign(day=FRAME["day"].astype(str)).to_json(orient="records"))


def lines_of(records):
    return "".join(f"{json.dumps(record)}\n" for record in records).encode()


def workbook_of(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
        for cell in (cell for row in sheet for cell in row if str(cell.value).startswith("  =")):
            cell.data_type = "s"
    book.save(stream := io.BytesIO())
    return stream.getvalue()


def zipped(**members):
    with zipfile.ZipFile(stream := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return stream.getvalue()


ROWS = [list(FRAME), *FRAME.astype(object).where(FRAME.notna(), None).to_numpy().tolist()]


@pytest.fixture
def label(tmp_path, monkeypatch, capsys):
    """Label a file, and return what went to stderr."""
    monkeypatch.chdir(tmp_path)

    def command(name, data, *options, output="out.csv", status=0):
        if data is not None:
            Path(name).write_bytes(data)
        words = "label", name, "--method", "LinearTSVM", "-q", "-o", output, *options
        assert main(words) == status, capsys.readouterr().err
        return capsys.readouterr().err

    return command


def results(name="out.csv"):
    return pd.read_csv(name, usecols=["predicted", "confidence"]).to_numpy().tolist()


INPUTS = {
    "in.csv.gz": gzip.compress(CSV),
    "in.csv.bz2": bz2.compress(CSV),
    "in.xz": lzma.compress(CSV),
    "in.csv.zst": pa.compress(CSV, "zstd", asbytes=True),
    "in.zip": zipped(**{"rows.csv": CSV, "__MACOSX/._rows.csv": b"\0"}),
    "in.jsonl": lines_of(RECORDS),
    "in.jsonl.gz": gzip.compress(lines_of(RECORDS)),
    "no suffix": b"\xef\xbb\xbf\n" + lines_of(RECORDS).replace(b"\n", b"\r\n\r\n"),
    "sparse.jsonl": lines_of({k: v for k, v in r.items() if v is not None} for r in RECORDS),
    "strings.jsonl": lines_of(
        {k: "" if v is None else str(v) for k, v in r.items()} for r in RECORDS
    ),
    "nested.jsonl": lines_of({"in": {"size": r["size"]}} | dict([*r.items()][1:]) for r in RECORDS),
    "case.jsonl": lines_of(
        [*RECORDS[:2], *({k.title(): v for k, v in r.items()} for r in RECORDS[2:])]
    ),
    "array.json": json.dumps(RECORDS).encode(),
    "indented.json": "".join(json.dumps(record, indent=1) for record in RECORDS).encode(),
    "in.parquet": FRAME.to_parquet(),
    "in.xlsx": workbook_of(Data=ROWS),
    "second.xlsx": workbook_of(Notes=[["Read me"]], Data=[["Export"], [], *ROWS], Empty=[]),
    "aside.xlsx": workbook_of(Data=[*ROWS[:9], [*ROWS[9], None, "a remark"], *ROWS[10:]]),
    "total.xlsx": workbook_of(Data=[*ROWS, ["Total", 117]]),
}


@pytest.fixture(scope="module")
def clean_results(tmp_path_factory):
    (file := tmp_path_factory.mktemp("clean") / "in.csv").write_bytes(CSV)
    words = "label", str(file), "--method", "LinearTSVM", "-q", "--no-escape"
    assert main([*words, "-o", str(file.with_stem("out"))]) == 0
    return results(file.with_stem("out"))


@pytest.mark.parametrize("name", INPUTS)
def test_every_input_gives_the_result_of_the_csv(label, name, clean_results):
    label(name, INPUTS[name], "--no-escape")
    assert results()[:N] == clean_results
    assert [row[0] for row in results()[:N]] == TRUTH


def read_back(name):
    if name.endswith(".xlsx"):
        head, *rows = openpyxl.load_workbook(name).active.values
        return pd.DataFrame(rows, columns=head)
    if ".json" in name:
        return pd.read_json(name, lines=".jsonl" in name, dtype=False, precise_float=True)
    if name.endswith(".zst"):
        return pd.read_csv(pa.input_stream(name))
    if name.endswith(".parquet"):
        return pd.read_parquet(name)
    return pd.read_csv(name, sep="\t" if ".tsv" in name else ",")


@pytest.mark.parametrize("source", ["in.csv.gz", "in.jsonl", "in.parquet", "in.xlsx"])
def test_every_output_keeps_the_cells(label, source):
    packed = [f"csv.{suffix}" for suffix in ("gz", "bz2", "xz", "zst", "zip")] * ("csv" in source)
    for suffix in ("tsv", "jsonl", "json", "parquet", "xlsx", *packed):
        assert not label(source, INPUTS[source], "--no-escape", output=f"out.{suffix}")
        found = read_back(f"out.{suffix}")
        assert list(found) == [*FRAME, "predicted", "confidence"]
        assert found["note"].tolist() == FRAME["note"].tolist()
        assert found["size"].astype(float).tolist() == FRAME["size"].tolist()
        assert pd.to_datetime(found["day"]).tolist() == FRAME["day"].tolist()
        assert (found["predicted"].tolist(), found["confidence"].dtype) == (TRUTH, float)
        assert "csv" in source or found["visits"].dtype.kind == "i"
        label(f"out.{suffix}", None, "--replace", "--no-escape", output=f"again.{suffix}")
        assert read_back(f"again.{suffix}").iloc[:, :-1].equals(found.iloc[:, :-1])


def test_formulas_are_escaped_with_a_notice_only_in_csv(label):
    notice = label("in.csv", CSV)
    assert "does not run them: 68. To keep them as they are, pass --no-escape" in notice
    assert pd.read_csv("out.csv")["predicted"][0] == "'+ve"
    texts = ["=1+1", "007", "1.10", "<r>a</r>", "a\x01b", "_x0041_", "http://a.b", "#N/A", "1" * 17]
    frame = FRAME.assign(note=np.resize(texts, N))
    assert not label(
        "in.csv", frame.to_csv(index=False).encode(), "--ignore", "note", output="o.xlsx"
    )
    assert {cell.data_type for cell in openpyxl.load_workbook("o.xlsx").active["D"]} == {"s"}
    label("o.xlsx", None, "--replace", "--no-escape", "--ignore", "note")
    assert pd.read_csv("out.csv", dtype=str, na_filter=False)["note"].tolist() == [*frame["note"]]


def test_json_keeps_its_lines_and_parquet_its_types(label):
    lines = [
        f'{{"a":{{"b":{i % 2}.50,"c":[{i % 2},1e0]}},"label":{json.dumps(r["label"])}'
        for i, r in enumerate(RECORDS)
    ]
    label("in.jsonl", "}\n".join([*lines, ""]).encode(), output="out.jsonl")
    assert [
        line.partition(', "predicted"')[0] for line in Path("out.jsonl").read_text().splitlines()
    ] == lines
    frame = FRAME.assign(
        raw=[b"a", b"b"] * (N // 2),
        part=[{"a": 1.5}] * N,
        label=pd.array([0, 1] + [None] * (N - 2)),
    )
    frame["vector"] = pd.array(
        [[i % 2, 1.0] for i in range(N)], pd.ArrowDtype(pa.list_(pa.float32()))
    )
    frame.index = np.arange(N) ** 2
    label("in.parquet", frame.to_parquet(), output="out.parquet")
    written = pq.read_table("out.parquet")
    assert written.drop_columns(["predicted", "confidence"]).equals(pq.read_table("in.parquet"))
    assert written["predicted"].to_pylist() == [0, 1] * (N // 2)
    label("in.parquet", None)
    found = pd.read_csv("out.csv", index_col=0)
    assert (found.index.tolist(), found["raw"].tolist()[:2]) == (frame.index.tolist(), ["a", "b"])


def test_a_workbook_keeps_errors_and_formats_and_takes_a_sheet(label):
    book = openpyxl.load_workbook(io.BytesIO(workbook_of(Old=ROWS[:20], New=ROWS)))
    book["New"]["A12"] = "#DIV/0!"
    for size, visits, *_ in book["New"].iter_rows(min_row=2):
        size.number_format, visits.number_format = "0%", "00000"
    book.save("in.xlsx")
    assert "Sheet 'Old' of in.xlsx is read, and not 'New'" in label("in.xlsx", None)
    assert "Its sheets are 'Old', 'New'" in label("in.xlsx", None, "--sheet", "x", status=1)
    for sheet in ("new", "2"):
        said = label("in.xlsx", None, "--sheet", sheet, output="out.xlsx")
        assert "Row 12 has '#DIV/0!' in column 'size'" in said
    written = openpyxl.load_workbook("out.xlsx")["New"]
    assert [cell.value for cell in written[12][:3]] == ["#DIV/0!", 3, dt.datetime(2024, 2, 20)]
    assert [cell.number_format for cell in written[3][:2]] == ["0%", "00000"]
    label("in.xlsx", None, "--sheet", "2")
    assert pd.read_csv("out.csv", dtype=str)["visits"][10] == "00003"
    book["New"]["A9"] = "=A8+1"
    book.save("in.xlsx")
    assert "Cell A9 of in.xlsx holds a formula" in label("in.xlsx", None, "--sheet", "2", status=1)


@pytest.mark.parametrize("suffix", ["xlsx", "jsonl", "parquet", "csv.gz"])
def test_a_sheet_goes_round_in_any_format_and_is_never_overwritten(label, capsys, suffix):
    Path("in.xlsx").write_bytes(workbook_of(Data=[row[:-1] for row in ROWS]))
    name = f"ask.{suffix}"
    assert main(["suggest", "in.xlsx", "-n", "6", "-o", name]) == 0
    sheet = read_back(name)
    sheet["label"] = [TRUTH[row - 2] for row in sheet["row"]]
    writers = {
        "xlsx": lambda: sheet.to_excel(name, index=False),
        "jsonl": lambda: sheet.astype(str).to_json(name, orient="records", lines=True),
        "parquet": lambda: sheet.to_parquet(name),
        "csv.gz": lambda: sheet.to_csv(name),
    }
    writers[suffix]()
    label("in.xlsx", None, "--answers", name, "--no-escape")
    assert [row[0] for row in results()] == TRUTH
    assert "is a sheet that may hold answers" in label("in.csv", CSV, output=name, status=1)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="It needs a named pipe.")
def test_a_pipe_is_read(label):
    os.mkfifo("pipe")
    (writer := threading.Thread(target=Path("pipe").write_bytes, args=[gzip.compress(CSV)])).start()
    label("pipe", None, "--no-escape")
    writer.join()
    assert [row[0] for row in results()] == TRUTH


def parquet_of(**columns):
    pq.write_table(
        pa.table(columns), stream := io.BytesIO(), compression="zstd", store_schema=False
    )
    return stream.getvalue()


def repeated(text, n_rows):
    return pa.DictionaryArray.from_arrays(np.zeros(n_rows, np.int8), [text])


LONG = "a" * (limits.MOST_CELL + 1)
REFUSED = {
    "cell.csv": (lambda: CSV + f"1,2,3,{LONG},\n".encode(), "Row 42 has a cell of over 10,000,000"),
    "quote.csv": (lambda: CSV + b'1,"' + b"abcdefghi\n" * 10**6 + b"a\n", "Row 42 opens a double"),
    "line.csv": (lambda: CSV + b"," * (limits.MOST_LINE + 1), "Line 42 of line.csv has over"),
    "wide.csv": (lambda: b"x," * 10**5 + b"label\n1,a\n", "over 100,000 columns"),
    "bomb.gz": (lambda: gzip.compress(b"1,a\n" * 10**6) * 30, "over 200 times its size"),
    "bomb.xlsx": (lambda: zipped(**{"[Content_Types].xml": bytes(10**8 + 1)}), "over 200 times"),
    "bomb.parquet": (
        lambda: parquet_of(x=repeated("a" * 10**6, 10**4), label=["a"] * 10**4),
        "1,000 cells",
    ),
    "cell.parquet": (
        lambda: parquet_of(x=[LONG], label=["a"]),
        "Column 'x' of cell.parquet has a cell",
    ),
    "cell.jsonl": (lambda: lines_of([{"x": LONG}]), "Row 1 of cell.jsonl has a cell of over"),
    "wide.jsonl": (lambda: lines_of([dict.fromkeys(range(10**5 + 1))]), "over 100,000 columns"),
    "deep.jsonl": (lambda: b'{"a":' * 101 + b"1" + b"}" * 101, "nested over 100 deep"),
    "deeper.jsonl": (lambda: b'{"a":' + b"[" * 10**5, "nested over 100 deep"),
    "cut.jsonl": (lambda: lines_of(RECORDS)[:-9], "Line 40 of cut.jsonl is not JSON"),
    "list.jsonl": (lambda: lines_of([RECORDS[0], [1]]), "Row 2 of list.jsonl is no JSON object"),
    "twice.jsonl": (lambda: b'{"a.b": 1, "a": {"b": 2}}', "two values for 'a.b'"),
    "cut.csv.gz": (lambda: gzip.compress(CSV)[:-20], "cut short"),
    "cut.xlsx": (lambda: workbook_of(Data=ROWS)[:-99], "cut short"),
    "word.xlsx": (lambda: zipped(**{"[Content_Types].xml": "<a/>"}), "is no .xlsx workbook"),
    "two.zip": (lambda: zipped(a=CSV, b=CSV), "holds 2 files"),
    "old.xls": (lambda: b"\xd0\xcf\x11\xe0", "Save it as .xlsx"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_file_that_is_damaged_or_past_a_limit_is_refused(label, name):
    make, message = REFUSED[name]
    assert message in label(name, make(), status=1)
    assert os.listdir() == [name]


def test_what_a_workbook_cannot_hold_is_refused(label, monkeypatch):
    long = FRAME.assign(note="a" * 32_768).to_csv(index=False).encode()
    assert "Row 2 has 32,768 characters" in label("in.csv", long, output="out.xlsx", status=1)
    monkeypatch.setattr("sslkit_app.files.workbook_writer.MOST_ROWS", N - 1)
    assert "A workbook holds 39 rows" in label("in.csv", CSV, output="out.xlsx", status=1)
    assert os.listdir() == ["in.csv"]
