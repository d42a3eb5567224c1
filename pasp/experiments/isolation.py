"""Gives an experiment a home of its own, where its workers know only the settings it hands them."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic import BaseModel, SecretStr
from pydantic_core import to_jsonable_python

from common.config import Config, home_dir
from pasp.experiments.variants import Settings, changed

# They point at the user's own deployment.
_PLACES = {"database_url", "broker_url", "models_url", "api_key", "api"}
_KEPT_VARIABLES = {"PASP_CACHE", "PASP_COMMAND"}


def portable_settings(config: Config) -> Settings:
    """What the user has set, wherever they set it. It holds the endpoints' keys."""
    settings = {name: value for name, value in _set_in(config).items() if name not in _PLACES}
    vllm = config.defender.vllm
    if vllm.urls and vllm.adapters_dir is None:
        # The servers read that folder, and not the experiment's.
        return changed(settings, {"defender.vllm.adapters_dir": str(home_dir() / "adapters")})
    return settings


def _set_in(value: Any) -> Any:
    if isinstance(value, BaseModel):
        return {name: _set_in(getattr(value, name)) for name in value.model_fields_set}
    if isinstance(value, Mapping):
        return {name: _set_in(own) for name, own in value.items()}
    return value.get_secret_value() if isinstance(value, SecretStr) else to_jsonable_python(value)


@contextmanager
def environment_of(home: Path, settings: Settings) -> Iterator[None]:
    """This process, and any that it starts, sees no other home and no other setting."""

    def replace_variables(variables: Mapping[str, str]) -> dict[str, str]:
        ours = [n for n in os.environ if n.upper().startswith("PASP_") and n not in _KEPT_VARIABLES]
        old = {name: os.environ.pop(name) for name in ours}
        os.environ.update(variables)
        return old

    variables = {
        f"PASP_{name.upper()}": value if isinstance(value, str) else json.dumps(value)
        for name, value in settings.items()
    }
    before = replace_variables(variables | {"PASP_HOME": str(home)})
    try:
        yield
    finally:
        replace_variables(before)
