"""All processes of a run share 4 GiB, so none loads what only a measuring command needs."""

import subprocess
import sys

LIGHT = (
    *("pasp.cli", "pasp.files.batches", "pasp.reporting.progress", "pasp.reporting.writing"),
    *(f"services.{name}.service" for name in ("attacker", "judge", "coordinator")),
    "services.learner.label_checks",
)


def test_the_command_line_and_the_light_services_load_no_heavy_library():
    code = f"import sys, {', '.join(LIGHT)}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert set(LIGHT) <= set(loaded)
    assert not {"matplotlib", "scipy", "sklearn", "torch"} & set(loaded)


def test_a_command_that_only_reads_postgres_loads_no_other_client():
    code = "import sys, pasp.cli, pasp.local; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"celery", "fsspec", "numpy", "prometheus_client", "redis"} & set(loaded)
