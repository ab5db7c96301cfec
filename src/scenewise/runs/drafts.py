"""Where a run's outputs lie until they are whole: in folders that its journal knows, so that a kill leaves no stray."""

import os
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from scenewise.errors import InputError
from scenewise.io.box_files.folder import check_folder
from scenewise.io.output import new_folders, remove_empty, writing
from scenewise.runs.journal import Journal


class Drafts:
    """A hidden folder of this `name` beside each output, which puts it on the same disk."""

    def __init__(self, name: str, journal: Journal) -> None:
        self._name, self._journal = name, journal
        self._folders = set(journal.draft_folders())
        self._made: list[Path] = []
        self._count, self._lock = 0, threading.Lock()
        self.clear()

    @contextmanager
    def staged(self, path: str | os.PathLike[str]) -> Iterator[Path]:
        """Yield where to write a file or a folder, which takes the name `path` if the block ends well."""
        target = Path(os.path.realpath(path))
        folder = target.with_name(self._name)
        with self._lock, writing(path):
            if folder not in self._folders:
                self._journal.note_draft_folder(folder)
                self._folders.add(folder)
                self._made += new_folders(folder)
                folder.mkdir(parents=True, exist_ok=True)
            self._count += 1
            draft = folder / f"{self._count:012d}-{Path(path).name[-20:]}"  # the ending can choose the format
        try:
            yield draft
        except InputError as error:
            raise InputError(str(error).replace(str(draft), os.fspath(path))) from error
        with writing(path):
            if target.exists():
                shutil.copymode(target, draft)
                if draft.is_dir():
                    check_folder(path)  # again, since a run can take days
                    target.rename(f"{draft}-earlier")
            draft.replace(target)

    def clear(self) -> None:
        while self._folders:
            if (folder := self._folders.pop()).name == self._name:  # whatever a journal says, nothing else is removed
                shutil.rmtree(folder, ignore_errors=True)
        remove_empty(self._made)
