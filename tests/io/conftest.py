import gzip
import os
import shutil
import subprocess
from importlib.util import find_spec

import numpy as np
import pytest

from locuswise.io import read_study

IDS = [f"s{number}" for number in range(1, 9)]


@pytest.fixture(scope="session")
def needs():
    """Skip a test whose program or library is absent, except in CI."""

    def check(*names):
        for name in names:
            if not shutil.which(name) and not find_spec(name):
                (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")

    return check


@pytest.fixture(scope="session")
def call(needs):
    def run(program, *arguments):
        needs(program)
        subprocess.run([program, *map(str, arguments)], check=True, capture_output=True)

    return run


@pytest.fixture
def save(tmp_path):
    """Write text or bytes under a name, gzipped if the name says so."""

    def write(name, content):
        data = content if isinstance(content, bytes) else content.encode()
        (tmp_path / name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
        return tmp_path / name

    return write


@pytest.fixture
def plink(save):
    """Write PLINK files by the specification, from a row of calls for each variant and the lines of the .fam."""

    def write(fam=IDS, calls=None, name="g", bim=None):
        fam = [line if " " in line else f"{line} {line} 0 0 0 -9" for line in fam]
        calls = [[at % 3 for at in range(len(fam))]] if calls is None else calls
        bed = bytearray(b"\x6c\x1b\x01")
        for row in calls:
            codes = [{2: 0, None: 1, 1: 2, 0: 3}[copies] for copies in row]
            bed += bytes(sum(c << 2 * k for k, c in enumerate(codes[at : at + 4])) for at in range(0, len(row), 4))
        save(f"{name}.fam", "\n".join(fam) + "\n")
        save(f"{name}.bim", bim or "".join(f"1\t{name}{at}\t0\t{at + 1}\tA\tG\n" for at in range(len(calls))))
        return save(f"{name}.bed", bytes(bed))

    return write


@pytest.fixture
def study_of(save, plink):
    """Read a study from the text of its trait table, or from columns of cells for the samples s1 to s8."""

    def text(table):
        if not isinstance(table, dict):
            return table
        columns = [["id", *IDS], *([name, *cells.split()] for name, cells in table.items())]
        return "".join("\t".join(row) + "\n" for row in zip(*columns, strict=True))

    def read(pheno, covar=None, fam=IDS, **options):
        covar = None if covar is None else save("covar.txt", text(covar))
        return read_study(plink(fam), pheno=save("pheno.txt", text(pheno)), covar=covar, **options)

    return read


@pytest.fixture(scope="session")
def holds():
    """Assert that genotypes hold these values, a row for each variant, with None where missing."""

    def check(genotypes, expected, atol=1e-12):
        np.testing.assert_allclose(genotypes.matrix.values(slice(None)), np.array(expected, float), atol=atol, rtol=0)

    return check
