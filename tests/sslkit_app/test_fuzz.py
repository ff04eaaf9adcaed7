"""Seeded fuzzing of the parsing that is our own. SSLKIT_FUZZ multiplies the number of cases."""

import csv
import json
import os
import random
import re
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from sslkit import TableEncoder
from sslkit.encoding import parse_numbers
from sslkit_app.command.columns import ColumnReader, training_columns
from sslkit_app.files import delimited
from sslkit_app.files.formats import read_table, spool_for, write_table
from sslkit_app.files.header import Request
from sslkit_app.files.source import Source
from sslkit_app.files.sparse import SparseFile

N_CASES = 100 * int(os.environ.get("SSLKIT_FUZZ", 1))
PIECES = [
    *"0123456789" * 2,
    *".,.,-+()[]{}$€%/:;'\"= eE\t\n\r#−１²٣\xa0\ufeff",
    *(
        "000",
        "2024",
        "12",
        "1e999",
        "9" * 30,
        "kg",
        " EUR",
        "M",
        "Jan",
        " PM",
        "T",
        " days ",
        "nan",
    ),
    *("...", "np.f(", "CR", "DIV/0!", "label", "null", "cost:", "\\ud800", "true"),
]
SEEDS = {
    "in.csv": 'Title\nx,when,label\n"$1,200",31.01.2024,a\n5,1.2.2024,\n"[1, 2]",,b\n',
    "in.tsv": 'x\tnote\tlabel\n1,5\t"a" b\ta\n2\tc\t\n',
    "in.jsonl": '{"x": 1.5, "v": [1, 2], "label": "a"}\n{"x": {"y": null}, "v": true}\n',
    "in.json": '[{"x": 1, "label": "a"},\n {"x": "2024-01-31"}]',
    "in": "# indices are one-based\n+1 cost:2 1:0.5 3:1 # a\n0 qid:1 2:1\n",
}


def text_of(rng, most=7):
    return "".join(rng.choices(PIECES, k=rng.randint(0, most)))


def is_ours(error):
    """Our messages are sentences that name a place, as those of Python's own errors are not."""
    return re.match(r"(Row|Line|\d+ columns|No column|in\b).*\.$", str(error), re.DOTALL)


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        yield


def test_any_cell_is_a_value_a_gap_or_a_named_fault():
    rng, kinds, strangers = random.Random(0), set(), []
    for _ in range(2 * N_CASES):
        cells = rng.choices([text_of(rng) for _ in range(3)], k=4)
        frame = pd.DataFrame({"x": cells, "y": [*"abab"]})
        for kind in (None, "date", "vector", "number"):
            try:
                encoder = TableEncoder(kinds=kind and {"x": kind})
                assert np.isfinite(encoder.fit_transform(frame).sum()), cells
                kinds |= set() if kind else {encoder.kinds_["x"]}
            except ValueError as error:
                strangers += [] if is_ours(error) else [(cells, error)]
    assert (strangers, {"number", "category"} <= kinds) == ([], True)


def test_an_amount_reads_back_however_it_is_spelled():
    rng = random.Random(0)
    for _ in range(N_CASES):
        numbers = [round(rng.uniform(-1, 1) * 10 ** rng.randint(0, 9), 2) for _ in range(3)]
        marks = str.maketrans(",.", rng.choice([",.", ".,", " ,", "'.", "\xa0,"]))
        money = rng.choice(["{}", "${}", "{} €", "USD {}", "{} kg", "R$ {}", "{}zł"])
        minus = rng.choice(["-{}", "({})", "{}-", "−{}"])
        spelled = [money.format(f"{abs(x):,.2f}".translate(marks)) for x in numbers]
        cells = [
            minus.format(text) if x < 0 else text for x, text in zip(numbers, spelled, strict=True)
        ]
        assert parse_numbers(pd.DataFrame({"x": cells}))[0][:, 0].tolist() == numbers, cells


@pytest.mark.parametrize("name", SEEDS)
def test_a_mutated_file_is_read_or_its_fault_is_named(name):
    rng, n_read, strangers = random.Random(0), 0, []
    for _ in range(N_CASES):
        text = SEEDS[name]
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(text))
            text = text[:at] + text_of(rng, 2) + text[at + rng.randint(0, 3) :]
        Path(name).write_bytes(text.encode())
        try:
            with Source.open(name, "utf-8") as source, spool_for(source) as spool:
                if name == "in":
                    SparseFile.read(spool, None, None)
                else:
                    table = read_table(spool, Request(["label"], 2))
                    write_table(Path("out.parquet"), [table.head], escapes=True)
                    columns = training_columns(table, {})
                    with ColumnReader(table.head, len(table)).encoder(columns) as encoder:
                        encoder.fit(columns[:])
            n_read += 1
        except ValueError as error:
            strangers += [] if is_ours(error) else [(text, error)]
    assert strangers == []
    assert 0 < n_read < N_CASES


def test_blocks_that_arrow_reads_are_as_the_csv_module_reads_them(monkeypatch):
    def outcome():
        try:
            with Source.open("in.csv", "utf-8") as source, spool_for(source) as spool:
                file = read_table(spool, Request([]))
                table = file.take(np.arange(len(file)))
                return table.rows.tolist(), [c.to_pylist() for c in table.columns], file.set_aside
        except ValueError as error:
            return str(error)

    rng, blocks, by_arrow = random.Random(0), [], delimited._plain_rows
    odd_lines = "", ",,", " , ,", "x,y,z", "\ufeffx,y,z", "\ufeff1,2,3", "$,(kg),", "1,2", "1,2,3,4"
    odd_cells = '"a,b"', '"a""b"', '"a\nb"', '""', '"', '5"', '"a"b', ' "a"', "\0", "NA", ""
    cells = [*odd_cells, *"abc" * 15]
    monkeypatch.setattr("sslkit_app.files.grid.BATCH_CELLS", 6)
    for _ in range(N_CASES):
        lines = [",".join(rng.choices(cells, k=3)) for _ in range(6)]
        lines.insert(rng.randrange(7), rng.choice(odd_lines))
        text = rng.choice(["\n", "\r\n", "\r"]).join(["x,y,z", *lines, *[""] * rng.randrange(2)])
        Path("in.csv").write_bytes(text.encode())

        def recorded(*arguments, **dialect):
            blocks.append(by_arrow(*arguments, **dialect))
            return blocks[-1]

        monkeypatch.setattr(delimited, "_plain_rows", recorded)
        actual = outcome()
        monkeypatch.setattr(delimited, "_plain_rows", lambda *_, **__: None)
        assert actual == outcome(), text
    assert 0.2 < np.mean([block is None for block in blocks]) < 0.8


def test_any_cells_are_written_as_they_were_read():
    rng = random.Random(0)
    for _ in range(N_CASES):
        rows = [["x", "y", "label"], *([text_of(rng), text_of(rng), "a"] for _ in range(3))]
        with open("in.csv", "w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows(rows)
        with Source.open("in.csv", "utf-8") as source, spool_for(source) as spool:
            table = read_table(spool, Request(["label"], 2)).head
        write_table(text := Path("out.csv"), [table], escapes=False)
        write_table(lines := Path("out.jsonl"), [table], escapes=False)
        assert text.read_bytes() == Path("in.csv").read_bytes()
        records = map(json.loads, lines.read_bytes().splitlines())
        assert [[cell or "" for cell in record.values()] for record in records] == rows[1:]
