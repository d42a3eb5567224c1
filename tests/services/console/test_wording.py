import re
from pathlib import Path
from string import Formatter

import services.console
from common.domain.decision import Ruling
from common.domain.lineage import Phase
from common.store.history import State
from common.watching.holdups import Cause
from common.watching.sentences import _SENTENCES
from services.console.wording import LANGUAGES, catalogue

FOLDER = Path(services.console.__file__).parent


def placeholders(wording):
    return {name for _, name, _, _ in Formatter().parse(wording) if name}


def test_every_word_has_both_languages_with_the_same_placeholders():
    for key, wordings in catalogue().items():
        assert set(wordings) == set(LANGUAGES) and all(wordings.values()), key
        assert placeholders(wordings["zh"]) == placeholders(wordings["en"]), key


def test_every_key_that_the_code_spells_out_is_in_the_catalogue():
    key = r'"([a-z]+\.\w+)"(?! ~)'
    use = re.compile(rf"(?:\bt\(|\bsay\(|Refusal\(\d+, |redirect\([^,()]+, ){key}")
    sources = [*FOLDER.rglob("*.py"), *FOLDER.rglob("*.html")]
    used = {found for path in sources for found in use.findall(path.read_text("utf-8"))}
    assert "shell.sign_in" in used and not used - set(catalogue())


def test_every_word_is_used_by_its_name_or_by_a_stem():
    sources = [*FOLDER.rglob("*.py"), *FOLDER.rglob("*.html")]
    code = "".join(path.read_text("utf-8") for path in sources)
    names = set(re.findall(r"\w+", code))
    stems = tuple(re.findall(r"[\"']([a-z]+\.\w+_)[\"'{]", code))
    named = {key for key in catalogue() if key.split(".")[1].removesuffix("_hint") in names}
    named |= {key for key in catalogue() if key.split(".")[1] in names or key.startswith(stems)}
    assert set(catalogue()) - named == set()


def test_the_chinese_has_one_term_for_one_thing():
    rivals = {
        "词表": "名单",
        "依据": "证据",
        "真实含义": "实际含义",
        "帖子": "内容",
        "可选": "选填",
    }
    for key, wordings in catalogue().items():
        assert not [term for term in rivals if term in wordings["zh"]], (key, rivals)
        assert "策略" not in wordings["zh"] or "polic" in wordings["en"].lower(), key


def test_every_state_of_the_loop_and_of_a_version_has_a_word():
    prefixes = {Phase: "health.phase", State: "versions.state", Ruling: "versions.ruling"}
    assert {f"{prefix}_{one}" for kind, prefix in prefixes.items() for one in kind} <= set(
        catalogue()
    )


def test_every_holdup_is_worded_from_facts_that_it_has():
    for cause in Cause:
        ours = placeholders(catalogue()[f"health.holdup_{cause}"]["zh"])
        assert ours <= placeholders(_SENTENCES[cause]), cause
