"""A command that uses a home until it is told to stop, for tests that signal or kill it.

`launcher.py hold` only connects. `launcher.py supervise` also runs workers that do nothing.
"""

import sys
import time

from pasp.local import background, connected, workers

IDLE_WORKER = """
import os, pathlib, time
pathlib.Path(os.environ["PASP_ALIVE_FILE"]).touch()
time.sleep(600)
"""

if __name__ == "__main__":
    workers.WORKER_COMMAND = (sys.executable, "-S", "-c", IDLE_WORKER)
    try:
        with connected() as (config, _):
            print("connected", flush=True)
            if sys.argv[1] == "supervise":
                background.play_until_stopped(config)
            time.sleep(600)
    except KeyboardInterrupt:
        sys.exit(130)
