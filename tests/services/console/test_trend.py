from types import SimpleNamespace

import pytest

from services.console.trend import Standing, measured_versions, standing_of
from tests.services.console.gates import figures

SFT = figures(1, 0.8)


@pytest.mark.parametrize(
    ("escape_rate", "plain_fpr", "answer"),
    [
        (0.5, 0.022, "better"),
        (0.5, 0.10, "mixed"),
        (0.78, 0.02, "level"),
        (None, 0.02, "level"),
        (0.78, 0.10, "worse"),
        (0.95, 0.02, "worse"),
    ],
)
def test_improving_means_clearly_fewer_escapes_without_more_false_positives(
    escape_rate, plain_fpr, answer
):
    assert Standing(figures(2, escape_rate, plain_fpr), SFT).answer == answer


def test_a_refused_head_never_stands_for_the_champion():
    good, refused, unattacked = figures(2, 0.5), figures(3, 0.01, 0.9), figures(2, None)
    gates = [
        SimpleNamespace(promoted=True, figures={"head": good, "champion": SFT, "sft": SFT}),
        SimpleNamespace(promoted=False, figures={"head": refused, "champion": unattacked}),
    ]
    assert standing_of(2, gates) == Standing(good, SFT)
    assert standing_of(1, gates).answer == "unknown"
    assert measured_versions(gates) == [(SFT, SFT), (good, good), (refused, unattacked)]
