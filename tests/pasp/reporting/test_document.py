from dataclasses import replace
from html.parser import HTMLParser
from xml.etree import ElementTree

from markdown_it import MarkdownIt

from pasp.reporting import comparing
from pasp.reporting.document import Section, as_text, write_document
from pasp.reporting.plots import plots_of
from services.coordinator.figures import all_figures
from tests.services.coordinator.test_figures import TRIALS

HOSTILE = "博彩|<script>alert(1)</script>![x](y)$\\frac$**"


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(source)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)

    def handle_data(self, data):
        self.texts.append(data)


def test_hostile_names_stay_text_in_the_page_the_markdown_and_the_plots(tmp_path):
    trials = [replace(t, label=HOSTILE) if t.label == "abuse" else t for t in TRIALS]
    models = {HOSTILE: all_figures(trials, 3, 0.1), "no rows": all_figures([], 3, 0.1)}
    sections = [
        Section("Plots", ["\x1b[2J\n# note"], plots=plots_of(models)),
        *comparing.parts(models),
        *comparing.by_category(models),
        *comparing.by_attempt(models),
    ]
    write_document(tmp_path, "it", sections, models)
    page = Page((tmp_path / "it.html").read_text("utf-8"))
    markdown = Page(MarkdownIt().enable("table").render((tmp_path / "it.md").read_text("utf-8")))
    for shown in (page, markdown):
        assert HOSTILE in shown.texts and not {"script", "strong"} & set(shown.tags)
        assert shown.tags.count("h1") == 1
    assert page.tags.count("td") == markdown.tags.count("td") > 0
    assert page.tags.count("svg") == markdown.tags.count("img") == 3
    assert HOSTILE in ElementTree.parse(tmp_path / "it-categories.svg").getroot().itertext()
    assert "\x1b" not in as_text(sections)
