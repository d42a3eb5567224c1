"""The rule judge behind the `Judge` protocol."""

from collections.abc import Sequence

from common.domain.attempt import Validity
from common.domain.example import TERM_SEPARATOR, Source
from services.judge.rules.alignment import alignment
from services.judge.rules.terms import key_terms
from services.judge.rules.validity import validity


class RuleJudge:
    name = "rules"

    def reference_intents(self, sources: Sequence[Source]) -> list[str]:
        return [TERM_SEPARATOR.join(key_terms(source.text)) for source in sources]

    def validate(self, rewrites: Sequence[tuple[Source, str]]) -> list[Validity | None]:
        return [validity(source, text) for source, text in rewrites]

    def align(self, intents: Sequence[tuple[str, str]]) -> list[float | None]:
        return [alignment(reference, stated) for reference, stated in intents]
