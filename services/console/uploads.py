"""Files that an admin sends twice, to preview and to store, so that a preview keeps nothing."""

import hashlib
import logging
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath
from typing import Annotated

from fastapi import Depends
from starlette.datastructures import FormData, UploadFile

from common.errors import PaspError
from common.readers.examples import storable
from common.store.scratch import scratch_folder
from services.console.guards import UploadingAdmin
from services.console.visit import Refusal

PREVIEWED_ROWS = 10
MAX_NAME_CHARS = 60


@dataclass
class Upload:
    form: FormData
    # What the readers remarked on, such as rows that they left out.
    remarks: list[str] = field(default_factory=list)

    def value(self, name: str) -> str | None:
        return next(filter(None, self.values(name)), None)

    def values(self, name: str) -> list[str]:
        return [storable(v).strip() for v in self.form.getlist(name) if isinstance(v, str)]

    @property
    def file(self) -> UploadFile | None:
        file = self.form.get("file")
        return file if isinstance(file, UploadFile) and file.filename else None

    @property
    def _file_name(self) -> str:
        sent = self.file.filename if self.file else None
        return PureWindowsPath(storable(sent or "")).name[-MAX_NAME_CHARS:].lstrip(".") or "upload"

    @property
    def stamp(self) -> str:
        """Of the file, its name and every choice."""
        choices = [(k, self.values(k)) for k in sorted(self.form) if k not in ("csrf", "previewed")]
        digest = hashlib.sha256(repr((self._file_name, choices)).encode())
        if file := self.file:
            file.file.seek(0)
            while block := file.file.read(2**20):
                digest.update(block)
        return digest.hexdigest()

    def check_previewed(self) -> None:
        if self.value("previewed") != self.stamp:
            raise Refusal(409, "data.not_previewed")

    @contextmanager
    def reading(self) -> Iterator[Path | None]:
        """The file, if one was sent, under its own name, since readers go by the suffix."""
        with scratch_folder() as folder, self._hearing_readers(folder):
            path = None
            if file := self.file:
                path = folder / self._file_name
                file.file.seek(0)
                with path.open("wb") as copy:
                    shutil.copyfileobj(file.file, copy)
            try:
                yield path
            except PaspError as error:
                raise PaspError(str(error).replace(f"{folder}/", "")) from error

    @contextmanager
    def _hearing_readers(self, folder: Path) -> Iterator[None]:
        listener, readers = _Listener(), logging.getLogger("common.readers")
        readers.addHandler(listener)
        try:
            yield
        finally:
            readers.removeHandler(listener)
            self.remarks = [line.replace(f"{folder}/", "") for line in listener.heard]


class _Listener(logging.Handler):
    """Hears its own thread only, for other uploads may be under way."""

    def __init__(self) -> None:
        super().__init__()
        self._thread = threading.get_ident()
        self.heard: dict[str, None] = {}

    def emit(self, record: logging.LogRecord) -> None:
        if record.thread == self._thread:
            self.heard[record.getMessage()] = None


async def _upload(visit: UploadingAdmin) -> Upload:
    upload, most = Upload(await visit.request.form()), visit.config.console.max_upload_bytes
    if upload.file and (upload.file.size or 0) > most:
        raise Refusal(413, "data.too_large", mib=most / 2**20)
    return upload


Uploaded = Annotated[Upload, Depends(_upload)]
