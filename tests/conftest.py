import os

import pytest


@pytest.fixture
def real_data():
    if "SSLKIT_DATA" not in os.environ:
        pytest.skip("needs the public data sets: set SSLKIT_DATA to their folder")
