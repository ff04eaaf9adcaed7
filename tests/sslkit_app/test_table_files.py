import csv
import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import sslkit
from sslkit_app.__main__ import main
from tests.problems import blobs

FAST = "--method", "LinearTSVM"
N = 60
TRUTH = ["spam", "ham"] * (N // 2)


def rows():
    rng = np.random.default_rng(0)
    table = [["id", "size", "visits", "city", "note", "label"]]
    for i, label in enumerate(TRUTH):
        words = (
            ["cheap", "pills", "offer", "now"] if label == "spam" else ["see", "you", "at", "tea"]
        )
        size = f"{1000 * rng.normal(2 + 3 * (label == 'spam'), 0.4):.2f}" if i != 11 else ""
        city = rng.choice(["Köln", "Oslo", "New York"])
        note = ", ".join(rng.choice(words, 5))
        table.append([str(i), size, str(i % 7), str(city), note, label if i < 8 else ""])
    return table


def text_of(table, **settings):
    csv.writer(stream := io.StringIO(), **{"lineterminator": "\n"} | settings).writerows(table)
    return stream.getvalue()


def changed(column, change, only=None):
    table = rows()
    place = table[0].index(column)
    for number, row in enumerate(table[1:], 2):
        if only in (None, number):
            row[place] = change(row[place]) if callable(change) else change
    return table


def label(run, content, *options, name="in.csv", **settings):
    content = text_of(content) if isinstance(content, list) else content
    return run("label", name, *FAST, *options, files={name: content}, **settings)


def test_a_mixed_table_by_default(run):
    done = run("label", "in.csv", "--save", "model", files={"in.csv": text_of(rows())})
    assert [row[:-2] for row in csv.reader(io.StringIO(done.text))] == rows()
    assert done.column("predicted") == TRUTH
    confidences = np.array(done.column("confidence"), dtype=float)
    assert (confidences[:8] == 1).all()
    assert 0.5 < confidences[8:].min() < 1
    for said in ("numbers: 'size', 'visits'.", "categories: 'city'.", "text: 'note'.", "): 'id'."):
        assert said in done.report
    model = sslkit.load("model")
    assert str(model.estimator.report_).splitlines()[0] in done.out
    assert [done.out.count(repr(name)) for name in rows()[0][:-1]] == [1] * 5
    assert "()" not in done.out
    assert "Predicted: 'ham' 26," in done.report
    assert str(model.estimator.report_.shares["ham"]) in done.report
    assert list(model.estimator.encoder_.kinds_) == rows()[0][:-1]
    assert model.estimator.predict(model.transform(pd.read_csv("in.csv"))).tolist() == TRUTH
    assert model.predict(pd.read_csv("in.csv").iloc[:, ::-1]).tolist() == TRUTH


def test_a_table_of_numbers_gives_what_the_library_gives(run):
    X, y, _ = blobs()
    frame = pd.DataFrame(X).assign(label=pd.Series(y, dtype="Int64").mask(y < 0))
    done = run("label", "in.csv", "--seed", "3", files={"in.csv": frame.to_csv()})
    model = sslkit.SemiSupervisedClassifier(random_state=3).fit(X, y)
    assert_array_equal(np.array(done.column("predicted"), dtype=int), model.transduction_)
    confidences = np.array(done.column("confidence"), dtype=float)
    assert_allclose(confidences[y < 0], model.predict_proba(X[y < 0]).max(axis=1), atol=1e-4)


def grouped(cell):
    return cell and f"{float(cell):,.2f}"


SAVED = {
    "semicolons": text_of(rows(), delimiter=";"),
    "decimal commas": text_of(changed("size", lambda c: c.replace(".", ",")), delimiter=";"),
    "thousands": text_of(changed("size", grouped)),
    "German thousands": text_of(
        changed("size", lambda cell: grouped(cell).translate(str.maketrans(".,", ",."))),
        delimiter=";",
    ),
    "tabs": text_of(rows(), delimiter="\t"),
    "mark and CRLF": "\ufeff" + text_of(rows(), lineterminator="\r\n"),
    "CR": text_of(rows(), lineterminator="\r"),
    "all quoted": text_of(rows(), quoting=csv.QUOTE_ALL),
    "spaces before quotes": text_of(rows()).replace(',"', ', "'),
    "blank rows": text_of([[], *rows()[:5], [], [" "], *rows()[5:], [], [""] * 6, []]),
    "title": text_of([["label"], ['Made on "Monday",\nby us', ""], [], *rows()]),
    "Excel's hint": "sep=;\n" + text_of(rows(), delimiter=";"),
    "empty columns": text_of([["", *row, "", ""] for row in rows()]),
    "spaces": text_of([[f" {cell} " for cell in row] for row in rows()]),
    "header's case": text_of([[name.upper() for name in rows()[0]], *rows()[1:]]),
    "a label's case": text_of(changed("label", "Spam\xa0", only=4)),
    "a category's case": text_of(changed("city", str.upper, only=20)),
    "a named gap": text_of(changed("size", "N/A", only=13)),
    "the header again": text_of([*rows()[:30], rows()[0], *rows()[30:]]),
    "a note with the label's name": text_of([["Label", "team in charge"], *rows()]),
    "a padded note": text_of([["Label", "team in charge", "", "", "", ""], *rows()]),
    "a note with another delimiter": "Label,team in charge\n" + text_of(rows(), delimiter=";"),
    "a delimiter at each end": text_of([rows()[0], *([*row, ""] for row in rows()[1:])]),
    "dollars": text_of(changed("size", lambda cell: cell and f"${grouped(cell)}")),
    "euros": text_of(changed("size", lambda c: c and c.replace(".", ",") + " €"), delimiter=";"),
    "a unit in one cell": text_of(changed("size", lambda cell: f"{cell} kg", only=30)),
    "an error for a gap": text_of(changed("size", "#DIV/0!", only=13)),
    "short rows": text_of([row if row[-1] else row[:-1] for row in rows()]),
}


@pytest.fixture(scope="module")
def clean_confidences(tmp_path_factory):
    (file := tmp_path_factory.mktemp("clean") / "in.csv").write_text(text_of(rows()), "utf-8")
    assert main(["label", str(file), *FAST, "-q", "-o", str(file.with_stem("out"))]) == 0
    return pd.read_csv(file.with_stem("out"), dtype=str)["confidence"].tolist()


@pytest.mark.parametrize("form", SAVED)
def test_a_table_as_people_save_it_gives_the_clean_result(run, form, clean_confidences):
    done = label(run, SAVED[form])
    delimiter = ";" if "predicted;" in done.text else ","
    assert done.column("predicted", delimiter) == TRUTH
    found = [cell.replace(",", ".") for cell in done.column("confidence", delimiter)]
    assert found == clean_confidences
    assert done.text.startswith("\ufeff") == SAVED[form].startswith("\ufeff")


def test_parquet_and_other_encodings_too(run):
    clean = label(run, rows()).column("confidence")
    frame = pd.read_csv("in.csv", dtype={"city": "category", "visits": "Int64"}).set_index("id")
    done = label(run, frame.to_parquet(), name="in.parquet")
    assert (done.column("confidence"), done.column("visits")[:2]) == (clean, ["0", "1"])
    for encoding in ("cp1252", "utf-16"):
        data = text_of(rows()).encode(encoding)
        assert "--encoding" in label(run, data).err
        done = label(run, data, "--encoding", encoding)
        assert (done.column("confidence"), "Köln" in done.text) == (clean, True)


def test_parquet_keeps_its_types(run):
    frame = pd.read_csv(io.StringIO(text_of(rows())), dtype={"visits": str})
    frame["visits"] = frame["visits"].astype("category")
    assert "categories: 'visits'" in label(run, frame.to_parquet(), name="in").report
    lists = frame.assign(vector=[[1, 2], [3, 4]] * (N // 2)).to_parquet()
    assert "vectors: 'vector'" in label(run, lists, name="in").report
    records = frame.assign(record=[{"a": i % 5} for i in range(N)]).to_parquet()
    assert "numbers: 'size', 'record.a'" in label(run, records, name="in").report
    assert label(run, lists, "--ignore", "vector", name="in").column("vector")[0] == "[1, 2]"
    narrow = frame.astype({"size": np.float32}).set_index("id", drop=False).to_parquet()
    assert label(run, narrow, name="in").column("size")[9:12] == [row[1] for row in rows()[10:13]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (changed("size", lambda cell: cell and f"{int(float(cell)):,}"), "--decimal"),
        (changed("label", "NA", only=20), "Row 20 has 'NA' in column 'label'. If that marks"),
        (changed("label", lambda cell: cell or "-1"), "--unlabeled='-1'"),
        (changed("label", lambda cell: cell or "Unknown"), "--unlabeled='unknown'"),
        (changed("label", lambda cell: cell and "spam"), "has 1: 'spam'"),
        (changed("label", ""), "has 0."),
        ([["Title"], *rows()[:9], ["1"] * 7], "Row 11 has 7 cells, and the header 6"),
        (text_of(rows()) + '1,2,3,"Oslo', "Row 62 opens a double quote"),
        (text_of(rows()).replace("\n20,", '\n"20,'), "Row 22 opens a double quote"),
        (pd.DataFrame({"a": [1]}).to_parquet()[:99], "cut short"),
        (rows()[:1], "no rows"),
        (rows()[1:], "no column 'label'"),
        ([[*row, row[1]] for row in rows()], "2 columns are named 'size'"),
        ([[row[0], row[-1]] for row in rows()], "No column is left"),
        ("\n", "is empty"),
        (b"PK\x03\x04", "workbook"),
        (b"\x1f\x8b", "compressed"),
        (b"PAR1 cut PAR1", "Parquet"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_a_fault_is_named_with_its_row(run, content, message):
    assert message in label(run, content).err


def test_the_options_that_those_messages_name_work(run):
    whole = changed("size", lambda cell: cell and str(int(float(cell))))
    expected = label(run, whole).column("confidence")
    thousands = changed("size", lambda cell: cell and f"{int(float(cell)):,}")
    assert label(run, thousands, "--decimal", ".").column("confidence") == expected
    for mark in ("-1", "NA"):
        marked = [[*row[:-1], row[-1] or mark] for row in whole]
        assert label(run, marked, "--unlabeled", mark).column("confidence") == expected
    assert "'NA' 52" in label(run, marked, "--unlabeled=").report
    assert "cannot be measurements" in label(run, rows(), "--label", "size").err
    done = label(
        run, changed("size", "12 kg", only=30), "--ignore", "size,visits", "--numeric", "id"
    )
    assert "numbers: 'id'. Columns, ignored: 'size', 'visits'." in done.report


@pytest.mark.parametrize(
    ("name", "values", "kind"),
    [
        ("customer", np.arange(N)[::-1] * 17, "left out as ids"),
        ("customer", np.random.default_rng(0).permutation(N), "left out as ids"),
        ("Ticket number", np.random.default_rng(0).integers(10**6, size=N), "left out as ids"),
        ("customer", [f"A-{i}" for i in range(N)], "left out as ids"),
        ("userId", np.arange(N) % 5, "categories"),
        ("paid", np.random.default_rng(0).integers(10**6, size=N), "numbers"),
        ("postcode", ["01067", "80331"] * (N // 2), "categories"),
        ("day", ["31.01.2024", "1.2.2024"] * (N // 2), "dates"),
        ("day", ["2024-01-31 12:00:00", "31 Jan 2024"] * (N // 2), "dates"),
        ("ticket", [1000, 1000, "", *range(1004, 1004 + 2 * (N - 3), 2)], "left out as ids"),
        ("age", ["05", *np.arange(N - 1) % 20], "numbers"),
        ("contact", [f"(555) {200 + 7 * i}-{1000 + 97 * i}" for i in range(N)], "left out as ids"),
        ("contact", [f"0171{13**7 * i % 10**7}" for i in range(N)], "left out as ids"),
        ("contact", [f"+49 171 {13**7 * i % 10**7}" for i in range(N)], "left out as ids"),
        ("place", [f"[{i % 2}.5, -{i}e-2]" for i in range(N)], "vectors"),
        ("flag", [True, False] * (N // 2), "numbers"),
        ("remark", ["今天天气很好", "便宜的药"] * (N // 2), "text"),
        ("same", ["x"] * N, "left out as constant"),
        ("void", [""] * N, "left out as constant"),
    ],
)
def test_each_columns_kind_is_told(run, name, values, kind):
    table = [[row[1], row[-1], cell] for row, cell in zip(rows(), [name, *values], strict=True)]
    lines = label(run, table).report.split("Columns, ")
    assert [line[: len(kind)] for line in lines if repr(name) in line] == [kind]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (changed("label", "spam.", 2), "Row 2 has 'spam.' in column 'label'. It is taken as a"),
        (changed("label", "spma", 30), "Row 30 has 'spma' in column 'label'. It is taken as a"),
        ([*rows(), ["Total", "1234.5", "", "", "", ""]], "Row 62, 'Total', looks like a footer"),
        ([*rows(), ["Source: us"]], "Row 62, 'Source: us', looks like a footer"),
        ([["Export 12:30"], *rows()], "The header is row 2"),
    ],
    ids=range(5),
)
def test_what_may_be_a_slip_gets_one_warning(run, table, message):
    done = label(run, table, "-q", name="in.txt")
    assert (done.status, done.err.count(message)) == (0, 1)


@pytest.mark.parametrize("rare", ["please", "tier 2", "b", "11"])
def test_a_label_that_occurs_once_is_no_slip(run, rare):
    table = rows()
    for row, name in zip(table[1:], ["tier 1", "a", "1"] * 12 + [rare], strict=False):
        row[-1] = name
    assert "class of its own" not in label(run, table).err


def test_tabs_may_go_without_quoting(run):
    table = changed("note", '"Great" offer, "now', only=5)
    done = label(run, "\n".join(map("\t".join, table)))
    assert done.column("note") == [row[4] for row in table[1:]]


def test_predict_reads_a_lone_column_codes_and_decimals_as_label_did(run):
    label(run, [row[-2:] for row in rows()], "--save", "model")
    done = run("predict", "model", "new.csv", files={"new.csv": "note\npills\nsee; note; you\n"})
    assert done.column("predicted") == ["spam", "ham"]
    codes = [["k", "label"], *([f"0{i % 2}", row[-1]] for i, row in enumerate(rows()[1:]))]
    label(run, codes, "--save", "model")
    assert sslkit.load("model").predict(pd.DataFrame({"k": [1.0, 0]})).tolist() == ["ham", "spam"]
    label(run, SAVED["decimal commas"], "--save", "model")
    doubtful = {"new.csv": text_of([rows()[0], changed("size", "2.500")[1]])}
    assert "--decimal" in run("predict", "model", "new.csv", files=doubtful).err


def test_text_never_becomes_a_formula_and_numbers_stay_numbers(run):
    table = changed("label", lambda cell: cell.replace("spam", "=spam"))
    table[0][3], table[9][1] = "@city", "-3.5"
    formulas = ['=HYPERLINK("x")', "+1+1", "-a", "@SUM(1)", " \t=1", "\r=1"]
    for row, formula in zip(table[1:], formulas, strict=False):
        row[4] = formula
    done = label(run, text_of(table, lineterminator="\r\n"), "--save", "model")
    assert done.column("note")[:6] == [f"'{formula}" for formula in formulas]
    assert (done.column("size")[8], len(done.column("'@city"))) == ("-3.5", N)
    assert set(done.column("predicted")) == {"'=spam", "ham"}
    again = run("label", "out.csv", *FAST, "--replace", output="again.csv")
    assert again.text == done.text
    assert "--replace" in run("label", "out.csv", output="third.csv").err


def test_predict_matches_columns_by_name(run):
    fitted = label(run, rows(), "--save", "model")
    new = [[*row[:0:-1], "more"] for row in rows()]
    new[0][1], new[1][2] = " NOTE", "Paris"
    done = run("predict", "model", "new.tsv", files={"new.tsv": text_of(new, delimiter="\t")})
    assert done.column("confidence")[8:] == fitted.column("confidence")[8:]
    assert "Row 2 has 'Paris' in column 'city', a category that" in done.err
    assert "0.00%, 0 of 8" in done.report
    for table, message in [
        ([row[:2] for row in rows()], "no column 'visits', 'city', 'note'"),
        (changed("visits", "many"), "Row 2 has 'many'"),
    ]:
        assert message in run("predict", "model", "new.csv", files={"new.csv": text_of(table)}).err


def test_predict_takes_a_model_from_python(run):
    X, y, truth = blobs()
    frame = pd.DataFrame(X, columns=list("abcdef")).assign(flag=X[:, 5] > 0)
    sslkit.save(sslkit.GraphPropagation().fit(frame, y), "model")
    files = {"new.csv": frame.iloc[:, ::-1].to_csv(index=False)}
    assert run("predict", "model", "new.csv", files=files).column("predicted") == [*map(str, truth)]
    gap = {"new.csv": frame.mask(frame > 11).to_csv()}
    assert "needs a number" in run("predict", "model", "new.csv", files=gap).err
    for model, message in [
        (sslkit.TSVM().fit(X, y), "no names"),
        (sslkit.TSVM(), "never fitted"),
        (sslkit.NeighborGraph().fit(X), "no classifier"),
    ]:
        sslkit.save(model, "model")
        assert message in run("predict", "model", "new.csv").err


def test_predict_takes_a_default_that_python_fitted_on_a_mixed_frame(run):
    frame = pd.read_csv(io.StringIO(text_of(rows())), dtype={"visits": "category"})
    y = frame.pop("label")
    frame["flag"] = np.arange(N) % 3 == 0
    frame["day"] = pd.date_range("2024-01-01", periods=N, freq="6D")
    frame["time"] = pd.date_range("2024-01-01", periods=N, freq="5h", tz="Asia/Tokyo")
    frame["wait"] = pd.to_timedelta(np.arange(N) % 9, "h")
    sslkit.save(model := sslkit.SemiSupervisedClassifier(random_state=0).fit(frame, y), "model")
    spelled = frame.assign(day=frame["day"].dt.strftime("%d/%m/%Y")).iloc[:, :0:-1]
    files = {"new.csv": spelled.to_csv(index=False), "new.parquet": frame.to_parquet()}
    for name in files:
        done = run("predict", "model", name, files=files)
        assert (done.column("predicted"), done.err) == (model.predict(frame).tolist(), "")
        confidences = np.array(done.column("confidence"), dtype=float)
        assert_allclose(confidences, model.predict_proba(frame).max(axis=1), atol=1e-4)


def test_the_default_takes_costs_and_calibration_on_a_mixed_table(run):
    files = {"in.csv": text_of([[row[1] or "2000", row[3], row[-1]] for row in rows()])}
    done = run("label", "in.csv", "--set", "costs={'spam': 1e9}", "--save", "model", files=files)
    assert set(done.column("predicted")[8:]) == {"spam"}
    assert set(run("predict", "model", "in.csv").column("predicted")) == {"spam"}
    assert run("label", "in.csv", "--calibrate", "--save", "model").column("predicted") == TRUTH
    assert run("predict", "model", "in.csv").column("predicted") == TRUTH


def test_dates_are_features_and_predict_keeps_their_order_of_day_and_month(run):
    days = pd.date_range("2024-01-01", periods=N, freq="6D")
    labels = [["early", "late"][day.month > 6] if i % 5 == 0 else "" for i, day in enumerate(days)]

    def table(spelling):
        return [["when", "label"], *zip(days.strftime(spelling), labels, strict=True)]

    clean = label(run, table("%Y-%m-%d")).column("confidence")
    for spelling in ("%m/%d/%y", "%Y/%m/%d", "%d %b %Y", "%d/%m/%Y"):
        done = label(run, table(spelling), "--save", "model")
        assert (done.column("confidence"), done.err) == (clean, "")
    new = {"new.csv": "when\n02/10/2024\n10/02/2024\n31/02/2024\n"}
    done = run("predict", "model", "new.csv", files=new)
    assert done.column("predicted")[:2] == ["late", "early"]
    assert "Row 4 has '31/02/2024' in column 'when', which is no date" in done.err
    assert "with the month first" in label(run, table("01/%m/%Y")).err
