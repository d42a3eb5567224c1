"""The schema. Postgres holds all state; `migrations/` brings a database to this shape."""

# ruff: noqa: F403
from common.store.tables.accounts import *
from common.store.tables.audit import *
from common.store.tables.columns import *
from common.store.tables.data import *
from common.store.tables.endpoints import *
from common.store.tables.fixes import *
from common.store.tables.inspecting import *
from common.store.tables.live import *
from common.store.tables.releases import *
from common.store.tables.upkeep import *
from common.store.tables.watching import *
from common.store.tables.work import *
