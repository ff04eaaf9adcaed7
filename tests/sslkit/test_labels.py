import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from sslkit import LinearTSVM, compare
from sslkit._base.labels import read_answers, read_labels

NAN = float("nan")


@pytest.mark.parametrize(
    ("y", "unlabeled", "classes"),
    [
        ([7, -1, 3, -1], "auto", [3, 7]),
        (np.array([7.0, -1, 3, -1]), "auto", [3.0, 7.0]),
        (np.array([7, NAN, 3, NAN]), "auto", [3.0, 7.0]),
        ([7, None, 3, NAN], "auto", [3, 7]),
        ([1, None, -1, None], "auto", [-1, 1]),
        ([True, None, False, None], "auto", [False, True]),
        (["b", NAN, "a", None], "auto", ["a", "b"]),
        (["b", -1, "a", "-1"], "auto", ["a", "b"]),
        (["b", "", "-1", pd.NA], "auto", ["-1", "b"]),
        (np.array(["b", "-1", "a", "-1"]), "auto", ["a", "b"]),
        (np.array(["b", "", "a", ""]), "auto", ["a", "b"]),
        (np.array([np.int8(7), np.float32(NAN), np.int8(3), None]), "auto", [3, 7]),
        (np.ma.masked_equal([7, 0, 3, 0], 0), "auto", [3, 7]),
        (pd.Series([7, None, 3, None], dtype="Int64"), "auto", [3, 7]),
        (pd.Series([7, None, 3, None], dtype="Int64").array, "auto", [3, 7]),
        (pd.Series([True, None, False, None], dtype="boolean"), "auto", [False, True]),
        (pd.Series(["b", None, "a", ""], dtype="string"), "auto", ["a", "b"]),
        (pd.Series(["b", None, "a", None], dtype="category"), "auto", ["a", "b"]),
        (pd.Series([7, -1, 3, -1], index=[9, 8, 7, 6]), "auto", [3, 7]),
        (["b", "-1.0", "a", "-1"], -1.0, ["a", "b"]),
        (np.array([b"b", b"-1", b"a", b"-1"]), "auto", [b"a", b"b"]),
        ([7, "?", 3, "?"], "?", [3, 7]),
        ([1, 0, -1, 0], 0, [-1, 1]),
        (np.array([1, 0, -1, NAN]), 0, [-1.0, 1.0]),
        (["b", "?", "a", "?"], "?", ["a", "b"]),
        (["b", "0", "a", "0"], 0, ["a", "b"]),
        (np.array([7, 255, 3, 255], dtype=np.uint8), 255, [3, 7]),
        ([1, None, -1, None], None, [-1, 1]),
        (np.array([7, NAN, 3, NAN]), NAN, [3.0, 7.0]),
    ],
)
def test_markers(y, unlabeled, classes):
    labels = read_labels(y, unlabeled, None)
    assert labels.codes.tolist() == [1, -1, 0, -1]
    assert labels.classes.tolist() == classes
    assert list(map(type, labels.classes.tolist())) == list(map(type, classes))


@pytest.mark.parametrize("y", [np.array([7, 3, 7], np.int8), pd.Series([7, 3, 7], dtype=np.uint8)])
def test_classes_keep_their_dtype(y):
    assert read_labels(y, "auto", None).classes.dtype == y.dtype


@pytest.mark.parametrize("y", [[1, -1, 1, -1], ["a", "-1", "a", "-1"]])
def test_minus_one_is_a_class_when_only_one_other_is_left(y):
    with pytest.warns(UserWarning, match="-1 is taken as a class"):
        assert read_labels(y, "auto", None).codes.tolist() == [1, 0, 1, 0]
    assert read_labels(y, None, None).codes.tolist() == [1, 0, 1, 0]


def test_variable_width_strings():
    y = np.array(["b", "", "a", None], dtype=np.dtypes.StringDType(na_object=None))
    assert read_labels(y, "auto", None).codes.tolist() == [1, -1, 0, -1]


def test_minus_one_wrapped_into_an_unsigned_type_is_noticed():
    with pytest.warns(UserWarning, match="unlabeled=255"):
        read_labels(np.array([0, 1, -1]).astype(np.uint8), "auto", None)


def test_svmlights_convention_is_noticed():
    y = [1, -1] + [0] * 18
    with pytest.warns(UserWarning, match="unlabeled=0"):
        assert read_labels(y, "auto", None).pool.sum() == 1
    assert read_labels(y, -1, None).pool.sum() == 1
    assert read_labels([*y, 2], "auto", None).pool.sum() == 1


@pytest.mark.parametrize(
    ("y", "unlabeled", "error", "message"),
    [
        ([-1, -1], "auto", ValueError, "no labeled row"),
        ([None, NAN], "auto", ValueError, "no labeled row"),
        (["a", None, "a"], "auto", ValueError, "only one class, 'a'"),
        ([1, -1], -1, ValueError, "only one class, 1"),
        ([0.5, 1.0, -1], "auto", ValueError, "continuous"),
        ([0, 1, np.inf], "auto", ValueError, "infinity"),
        (["a", 2, None], "auto", TypeError, "all strings or all numbers"),
        ([[0, 1], [1, 0]], "auto", ValueError, "1d array"),
        ([0, 1, 2], [0, 1], TypeError, "single marker"),
        ([0.0, 1.0, -1.0], "None", ValueError, "y holds numbers"),
        ([0, 1, -1], "-1", ValueError, "y holds numbers"),
    ],
)
def test_bad_labels(y, unlabeled, error, message):
    with pytest.raises(error, match=message):
        read_labels(y, unlabeled, None)


@pytest.mark.parametrize(
    ("class_prior", "expected"),
    [
        (None, [0.25, 0.75]),
        ("uniform", [0.5, 0.5]),
        ({"b": 0.1, "a": 0.9}, [0.9, 0.1]),
        (pd.Series({"b": 0.1, "a": 0.9}), [0.9, 0.1]),
        ([1, 0], [1, 0]),
        (np.array([0.497, 0.497]), [0.5, 0.5]),
    ],
)
def test_priors(class_prior, expected):
    assert_allclose(read_labels(["b", "a", "b", "b", None], "auto", class_prior).prior, expected)


@pytest.mark.parametrize(
    "class_prior",
    ["even", 0.5, [1.0], [0.2, 0.2], [1.5, -0.5], [NAN, 1], {0: 1.0}, {0: 0.5, 2: 0.5}, ["a", "b"]],
)
def test_bad_priors(class_prior):
    with pytest.raises(ValueError, match="class_prior must"):
        read_labels([0, 1, -1], "auto", class_prior)


@pytest.mark.parametrize(
    ("y", "unlabeled", "classes", "answers"),
    [
        ([0, -1, None, 0], "auto", [0, 1], [0, 0]),
        ([1, -1, None], "auto", [-1, 1], [1, -1]),
        ([1, -1, 0], 0, [-1, 1], [1, -1]),
        (["a", "-1", "new"], "auto", ["a", "b"], ["a", "new"]),
    ],
)
def test_scoring_reads_the_marker_as_the_fit_did(y, unlabeled, classes, answers):
    assert read_answers(y, unlabeled, np.array(classes))[0].tolist() == answers


@pytest.mark.parametrize(
    ("y", "name"),
    [([0, 1, -1, np.nan], "-1"), (np.array(["a", "b", np.nan]), "'nan'"), (["a", "b", " "], "' '")],
)
def test_a_class_that_may_be_a_second_marker_gets_a_warning(y, name):
    with pytest.warns(UserWarning, match=f"{name} is taken as a class"):
        read_labels(y, "auto", None)
    assert len(read_labels(y, None, None).classes) == 3


def test_numpys_strings_become_pythons():
    classes = read_labels([*np.array(["a", "b"]), None], "auto", None).classes
    assert repr(classes.tolist()) == "['a', 'b']"


def test_an_index_in_another_order_gets_a_warning():
    X, y = pd.DataFrame({"x": [0, 1, 2, 3]}), pd.Series([0, 0, 1, 1])
    with pytest.warns(UserWarning, match="paired by position"):
        LinearTSVM().fit(X, y[::-1])
    model = LinearTSVM().fit(X, y.set_axis([7, 8, 9, 0]))
    with pytest.warns(UserWarning, match="paired by position") as caught:
        model.score(X, y[::-1])
    assert caught[0].filename == __file__
    X, y = pd.DataFrame({"x": range(20)}), pd.Series([0, 0, 0, 1, 1, 1] + 14 * [-1])
    with pytest.warns(UserWarning, match="paired by position") as caught:
        compare(LinearTSVM(), X, y[::-1])
    assert caught[0].filename == __file__


@pytest.mark.parametrize("word", ["?", "Unknown", "unlabeled"])
def test_a_word_for_no_label_gets_a_warning_unless_another_mark_is_in_use(word):
    with pytest.warns(UserWarning, match="is taken as a class") as caught:
        read_labels(["a", "b", word, word], "auto", None)
    assert f"unlabeled={word!r}" in str(caught[0].message)
    assert word in read_labels(["a", "b", word, None], "auto", None).classes


def test_a_y_without_its_unlabeled_rows_is_told_its_cure():
    with pytest.raises(ValueError, match="an entry for every row"):
        LinearTSVM().fit(np.eye(4), [0, 1])


def test_text_in_x_is_told_its_cure():
    with pytest.raises(ValueError, match=r"'red'.*in a pipeline"):
        LinearTSVM().fit(pd.DataFrame({"colour": ["red", "blue"]}), [0, 1])


@pytest.mark.parametrize(
    ("y", "words"),
    [
        (["spam", "spam ", "Spam", "ham"], "differ only in case.*'Spam', 'spam', 'spam '"),
        (["a, b", "b, a", "c", "C"], "differ only in case.*'C', 'c'; 'a, b', 'b, a'"),
        (["news", "sport", "news, sport"], "lists of tags.*'news, sport'"),
        (["a|b", "b|c", "a|c"], "lists of tags"),
        (["['a']", "['a', 'b']", "['b']"], "lists of tags"),
        ([*range(100, 1040, 10), *[100] * 6], "quantity.*94 different.*SemiSupervisedRegressor"),
    ],
)
def test_odd_classes_get_one_warning(y, words):
    with pytest.warns(UserWarning, match=words) as caught:
        read_labels([*y, None], "auto", None)
    assert len(caught) == 1


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "y",
    [
        *(
            np.arange(k).repeat(each) + first
            for k in (77, 151)
            for each in (1, 3)
            for first in (0, 1)
        ),
        np.arange(77).repeat(2) * 100,
        np.random.default_rng(0).integers(151, size=100),
        ["Portland, OR", "Portland, ME", "Salem, OR", "Augusta, ME"],
        ["yes", "no", "yes, but", "C", "C++"],
    ],
)
def test_ordinary_classes_get_no_warning(y):
    labels = read_labels(y, "auto", None)
    assert labels.classes[labels.codes].tolist() == list(y)
