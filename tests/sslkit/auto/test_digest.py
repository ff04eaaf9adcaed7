"""Equal tables have one digest, however they were put together, and an edit changes it."""

import numpy as np
import pandas as pd
import polars as pl
import scipy.sparse as sp

from sslkit.auto.digest import digest_of

NUMBERS = np.arange(12.0).reshape(4, 3)


def test_the_layout_in_memory_does_not_count():
    assert digest_of(NUMBERS) == digest_of(np.asfortranarray(NUMBERS))
    sparse = sp.csr_array(NUMBERS)
    assert digest_of(sparse) == digest_of(sparse.copy()) == digest_of(sparse.tocoo())
    assert digest_of(["a b"] * 2) == digest_of([" ".join("ab") for _ in range(2)])

    whole = pd.DataFrame(NUMBERS, columns=list("abc")).assign(d=list("wxyz"))
    assert digest_of(whole) == digest_of(pd.concat([whole[[name]] for name in whole], axis=1))
    frame = pl.from_pandas(whole)
    assert digest_of(frame) == digest_of(pl.concat([frame[:1], frame[1:]], rechunk=False))


def test_a_cell_a_name_a_type_and_an_order_count():
    long = np.zeros(2000)
    columns = [
        [1, "a"],
        ["1", "a"],
        [long, long],
        [long, np.where(np.arange(2000) == 1000, 1.0, 0)],
        [{"a": 1}, {}],
        pd.Categorical(["1", "a"]),
        pd.Categorical(["1", "a"], ["1", "a"], ordered=True),
        pd.Categorical(["1", "a"], ["a", "1"], ordered=True),
    ]
    tables = [pd.DataFrame({name: column}) for column in columns for name in "xy"]
    tables += [NUMBERS, NUMBERS + np.eye(4, 3), NUMBERS.reshape(3, 4), NUMBERS.astype(np.float32)]
    assert len(set(map(digest_of, tables))) == len(tables)
