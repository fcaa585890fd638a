import re
from pathlib import Path

import locuswise as lw
from locuswise.cli.parser import describe
from locuswise.pipeline.commands import COMMANDS
from locuswise.pipeline.signatures import options_of

ROOT = Path(__file__).resolve().parents[1]
PAGES = sorted(ROOT.glob("docs/**/*.md"))


def test_the_reference_has_every_option_as_its_help_has_it_and_every_public_name():
    text = (ROOT / "docs" / "reference.md").read_text("utf-8")
    options = [option for command in COMMANDS.values() for option in options_of(command)]
    keywords = [option for option in options if option.parameter.kind is option.parameter.KEYWORD_ONLY]
    rows = set(re.findall(r"`(--[\w-]+)[^`]*` \| (.*) \|$", text, re.MULTILINE))
    assert rows == {(option.flag, describe(option)) for option in keywords}
    assert set(re.findall(r"`lw\.(\w+)", text)) == set(lw.__all__) - {"__version__"}


def test_links_lead_somewhere_and_the_readme_lists_every_page():
    linked = {}
    for page in ROOT / "README.md", *PAGES:
        targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8"))
        linked[page] = {(page.parent / target).resolve() for target in targets}
    assert [(page.name, target) for page in linked for target in linked[page] if not target.exists()] == []
    assert set(PAGES) - linked[ROOT / "README.md"] == set()


def test_the_citation_and_the_changelog_name_this_version():
    assert f"\nversion: {lw.__version__}\n" in (ROOT / "CITATION.cff").read_text("utf-8")
    assert f"\n## {lw.__version__}" in (ROOT / "CHANGELOG.md").read_text("utf-8")
