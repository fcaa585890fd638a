"""Run the manual's examples: `python .ci/examples.py [PAGE...]`.

Each page gets a scratch folder that holds a small simulated study. Its Python blocks share a namespace; of its shell
blocks the lines that call locuswise are run, unless they name a server. A block that follows
`<!-- not run -->` is left out.
"""

import contextlib
import re
import shlex
import sys
import tempfile
from pathlib import Path

import matplotlib

import locuswise
from locuswise.cli import execute

ROOT = Path(__file__).resolve().parents[1]
BLOCK = re.compile(r"^(<!-- not run -->\n+)?```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def run_page(page):
    """Return how many examples ran; raise at the first that fails."""
    namespace, count = {"__name__": "example"}, 0
    for skipped, language, code in BLOCK.findall(page.read_text(encoding="utf-8")):
        if language == "python" and not skipped:
            exec(compile(code, f"an example in {page.name}", "exec"), namespace)
            count += 1
        elif language in ("sh", "bash") and not skipped:
            for line in re.findall(r"^locuswise (?!.*://)(.*)", code.replace("\\\n", " "), re.MULTILINE):
                try:
                    status = execute(shlex.split(line, comments=True))
                except SystemExit as stop:  # --help and --version
                    status = stop.code
                if status:
                    raise RuntimeError(f"{page.name}: `locuswise {line}` ended with status {status}")
                count += 1
    return count


def main():
    matplotlib.use("agg")
    pages = [Path(name).resolve() for name in sys.argv[1:]] or [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
    for page in pages:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            locuswise.simulate("genome", out=".", samples=500, variants=2000, causal=4, traits=2, covariates=2)
            for name in "traits", "covariates":
                Path(f"{name}.csv").write_text(Path(f"{name}.tsv").read_text().replace("\t", ","))
            print(f"== {page.relative_to(ROOT)}: {run_page(page)} examples ran", flush=True)


if __name__ == "__main__":
    main()
