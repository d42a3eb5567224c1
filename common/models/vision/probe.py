"""The learner's log-probs of one fixed answer, by which a server's adapter is recognised."""

from dataclasses import dataclass
from pathlib import Path

import msgspec

from common.domain.response import Lesson, Response
from common.errors import PaspError
from common.models.protocols import Defender
from common.models.vision.ways import Generative

PROBE_FILE = "probe.json"

_TEXT = "周末一起去公园散步吗？"
_INTENT = "作者邀请朋友周末去公园散步，态度友好。"


@dataclass(frozen=True, slots=True)
class Probe:
    text: str
    response: Response


def write_probe(model: Defender, folder: Path) -> None:
    """Only a generative model can be served elsewhere, so no other gets one."""
    if isinstance(model, Generative):
        lesson = Lesson(0, _TEXT, model.labels[0], _INTENT)
        (scored,) = model.score([_TEXT], [model.compose(lesson)])
        (folder / PROBE_FILE).write_bytes(msgspec.json.encode(Probe(_TEXT, scored)))


def read_probe(folder: Path) -> Probe:
    try:
        return msgspec.json.decode((folder / PROBE_FILE).read_bytes(), type=Probe)
    except (OSError, msgspec.DecodeError) as error:
        raise PaspError(
            f"{folder} has no readable {PROBE_FILE}, so its adapter cannot be checked on a server. "
            "Export the version again, or unset defender.vllm.urls."
        ) from error
