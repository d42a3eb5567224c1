import subprocess
import sys

import pytest
from pydantic import ValidationError

from common.models.vision.settings import VisionSettings


@pytest.mark.parametrize(
    "values",
    [
        {"rank": 8},
        {"device": "gpu"},
        {"brief_share": 0, "intent_line": False},
        {"text_view": False, "pinyin_view": False, "image_view": False},
    ],
)
def test_bad_settings_are_refused(values):
    with pytest.raises(ValidationError):
        VisionSettings(**values)


def test_the_settings_import_nothing_heavy(pytestconfig):
    code = "import sys, common.models.vision.settings; print(*sys.modules)"
    modules = subprocess.check_output(
        [sys.executable, "-c", code], text=True, cwd=pytestconfig.rootpath
    )
    assert not {"torch", "transformers", "numpy", "PIL"} & set(modules.split())
