"""However a valid file is damaged, reading and using it gives a result or a JointwiseError."""

import re
from contextlib import contextmanager, suppress

import pytest
from conftest import peer
from hypothesis import given, settings
from hypothesis import strategies as st
from sample_files import SAMPLES, write_samples

import jointwise as jw

pytestmark = pytest.mark.filterwarnings("ignore::jointwise.JointwiseWarning")

NUMBERS = b"0 -0.0 -1 1 2 3 0.5 -7.5 1000 nan inf -inf 1e308 -1e308 1e-320 1e-30 1e29 1e14 2147483648".split()
NUMBERS += [b"9" * 30, b"9" * 5000, b"1,5", b"1 2", b""]
WORDS = [b"", b" ", b"x", b"..", b"true", b"ground", b"world", b"time", b"x" * 5000, "\xb2\u0663\xdf".encode(), b"\xff"]
VALUES = [*b'[] {} [[]] [1] ["x"] {x=1} {"x":1} "" "x" "\\u0000" "\\ud800" null true 1979-05-27'.split(), *NUMBERS]
SIGNS = [bytes([byte]) for byte in b"\0\t\n\r \"',;.-<>&=[]{}()$#*\x7f\x80\xff"]
# A pattern for a part of a file, and what may take its place.
PARTS = [
    (rb"-?\d+\.?\d*(?:e-?\d+)?", NUMBERS),
    (rb"[A-Za-z_]\w*", WORDS),
    (rb'(?<=>)[^<>\n]+(?=<)|(?<=")[^"\n=]*(?=")', WORDS + NUMBERS),
    (rb"(?s)<(\w+)[^<>]*>.*?</\1>", [b""]),
    (rb'<(\w+)[^<>]*>[^<>]*</\1>|<[^<>]*/>| \w+="[^"]*"', [b""]),
    (rb'(?:(?<== )|(?<=": ))(?:\[.*?\]|[^,}\n]+)', VALUES),
    (rb".*\n", [b"", b"\n"]),
    (rb"[^\t,\n]*[\t,]", [b""]),
]


def mutated(data, random):
    """One change: a part replaced, doubled or given another part's text, a byte changed, or the end cut off."""
    at, kind = random.randrange(len(data) + 1), random.random()
    if kind < 0.03:
        return data[:at]
    pattern, others = random.choice(PARTS[:1] * 2 + PARTS)
    parts = list(re.finditer(pattern, data))
    if kind < (0.9 if b"\0" in data else 0.12) or not parts:
        return data[:at] + random.choice([*SIGNS, random.randbytes(1)]) + data[at + (random.random() < 0.8) :]
    part = random.choice(parts)
    new = random.choice([random.choice(others), random.choice(others), 2 * part[0], random.choice(parts)[0]])
    return data[: part.start()] + new + data[part.end() :]


@contextmanager
def damaged(path, random):
    data = original = path.read_bytes()
    for _ in range(random.choice([1, 1, 1, 2, 4])):
        data = mutated(data, random)
    path.write_bytes(data)
    try:
        yield
    finally:
        path.write_bytes(original)


@pytest.fixture(scope="module")
def folder(tmp_path_factory, gait):
    return write_samples(tmp_path_factory.mktemp("mutations") / "inside" / "samples", gait)


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: sample.file)
def test_a_damaged_file_gives_a_result_or_our_error(folder, sample):
    if sample.file in ("arm.xml", "hand.xml"):
        peer("mujoco")
    assert sample.job(folder) is not None

    @settings(max_examples=sample.examples)
    @given(st.randoms(use_true_random=True))
    def check(random):
        with damaged(folder / sample.file, random), suppress(jw.JointwiseError):
            sample.job(folder)

    check()
