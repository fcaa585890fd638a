"""Damaged files give a result or one clear error.

For a longer run, set LOCUSWISE_FUZZ_ROUNDS; NUMBA_BOUNDSCHECK=1 with an empty NUMBA_CACHE_DIR checks the kernels too.
"""

import os
import random
from contextlib import suppress

import pytest

from locuswise import InputError
from locuswise.io import read_study

ROUNDS = int(os.environ.get("LOCUSWISE_FUZZ_ROUNDS", "60"))
IDS = [f"s{at}" for at in range(8)]
CALLS = ["0", "1", "2", "NA", "1", "0", "2", "1"]
HAPMAP = [
    "rs#",
    "alleles",
    "chrom",
    "pos",
    "strand",
    "assembly#",
    "center",
    "protLSID",
    "assayLSID",
    "panelLSID",
    "QCcode",
]
FILES = {
    "y.csv": "id,y,ill\n" + "".join(f"{name},{at}.5,{'yes' if at % 2 else 'no'}\n" for at, name in enumerate(IDS)),
    "c.txt": "FID IID age site\n" + "".join(f'{name} {name} {at * at} "a {at % 2}"\n' for at, name in enumerate(IDS)),
    "g.csv": "id;u;v\n" + "".join(f"{name};{call};0,5\n" for name, call in zip(IDS, CALLS, strict=True)),
    "g.Rtab": "\t".join(["Gene", *IDS]) + "\n" + "".join("\t".join([name, *CALLS]) + "\n" for name in "uvwx"),
    "g.hmp.txt": "\t".join(HAPMAP + IDS)
    + "\n"
    + "u A/G 1 5 + . . . . . . AA AG GG NN AA AA GG AG\n".replace(" ", "\t") * 2,
    "g.kmers": "AC | s0:1 s1:1 s2:4 s3:1\nGGT | s4:1 s5:1 s6:1 s7:1 s0:2\n",
    "g.bed": "\x6c\x1b\x01\x12\x34\x56\x78",
    "g.bim": "1\tu\t0\t5\tA\tG\n2\tv\t0\t6\tC\tT\n",
    "g.fam": "".join(f"{name} {name} 0 0 1 -9\n" for name in IDS),
    "map.tsv": "variant\tchromosome\tposition\nu\t1\t5\nv\t2\t6\n",
    "keep.txt": "\n".join(IDS),
    "extract.txt": "u\nv\n",
}
PIECES = [piece.encode() for piece in [*"\t\n\r ,;|:\"'#-./0129AeN\0é−٣", "NA", "1e999", "9" * 30, "s1", "FID", "\n\n"]]


def damaged(data, source):
    for _ in range(source.choice([1, 1, 2, 5])):
        start = source.randrange(len(data) + 1)
        end = start + source.choice([0, 0, 1, 1, 3, 20, len(data)])
        insert = source.choice(
            [b"", source.choice(PIECES), source.choice(PIECES), source.randbytes(1), data[:start][-30:]]
        )
        data = data[:start] + insert + data[end:] if source.random() < 0.95 else data[start:]
    return data


@pytest.mark.parametrize("name", FILES)
def test_damaged_files(save, tmp_path, name):
    for each, text in FILES.items():
        save(each, text)
    options = {"pheno": "y.csv", "covar": "c.txt", "map": "map.tsv", "keep": "keep.txt", "extract": "extract.txt"}
    options = {option: tmp_path / file for option, file in options.items() if file in (name, "y.csv")}
    genotypes = tmp_path / (name if name.startswith("g.") else "g.bed")
    assert read_study(genotypes, **options).traits
    source = random.Random(name)
    for _ in range(ROUNDS):
        save(name, damaged(FILES[name].encode(), source))
        with suppress(InputError):
            study = read_study(genotypes, **options)
            matrix = study.genotypes.matrix
            assert matrix.values(slice(None)).shape == (len(study.genotypes.variants), len(study.covariates))
