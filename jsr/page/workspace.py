"""All that the page has been given and has made. It lives in the server, so that a reload loses nothing."""

import contextlib
import secrets
import shutil
import threading
from collections.abc import Iterable, Iterator
from pathlib import Path

from jsr.errors import InputError
from jsr.page.films import Input, Projector, Result
from jsr.page.items import Failure, Item, Recipe, Settings

_RESULTS_KEPT = 4  # Of each file, so that going back to a setting is immediate.


class GoneError(InputError):
    """A request names something that is not here, or no longer."""


class Workspace:
    def __init__(self, folder: Path, dji_sdk: str | None = None) -> None:
        self.folder, self.dji_sdk = folder, dji_sdk
        self.items: dict[str, Item] = {}
        self.settings = Settings()
        self.projector = Projector(folder)
        self.lock = threading.Condition()
        self.version = secrets.randbelow(2**40)  # So that a page that is still open notices a new server.
        self._drops: dict[str, Path] = {}

    @contextlib.contextmanager
    def changing(self) -> Iterator[None]:
        with self.lock:
            try:
                yield
            finally:
                self.version += 1
                self.lock.notify_all()

    def new_folder(self) -> Path:
        (folder := self.folder / secrets.token_hex(8)).mkdir()
        return folder

    def begin_drop(self) -> str:
        folder = self.new_folder()
        self._drops[folder.name] = folder
        return folder.name

    def drop(self, name: str, end: bool = False) -> Path:
        """Once a drop has ended it takes no more files, since they would pass unchecked."""
        if not (folder := self._drops.pop(name, None) if end else self._drops.get(name)):
            raise GoneError("These files are no longer expected; add them again.")
        return folder

    def add(self, items: list[Item]) -> None:
        with self.changing():
            self.items |= {item.id: item for item in items}
            if items:
                first = next((item for item in items if not item.failure), items[0])
                self.settings = self.settings._replace(selected=first.id)

    def item(self, name: str) -> Item:
        if not (item := self.items.get(name)):
            raise GoneError("That file is no longer in the list.")
        return item

    def chosen(self, name: str | None) -> list[Item]:
        """One, or else all."""
        with self.lock:
            return [self.item(name)] if name else list(self.items.values())

    def film(self, key: str) -> Input | Result:
        with self.lock:
            for item in self.items.values():
                for film in (*item.inputs.values(), *item.results.values()):
                    if isinstance(film, Input | Result) and film.key == key:
                        return film
        raise GoneError("That picture is no longer here.")

    def keep(self, item: Item, recipe: Recipe, made: Result | Failure) -> None:
        with self.changing():
            item.results[recipe] = made
            spare = [old for old, each in item.results.items() if each not in (made, item.shown(self.settings))]
            gone = [item.results.pop(old) for old in spare[: max(len(item.results) - _RESULTS_KEPT, 0)]]
            gone += [made] * (item.id not in self.items)
        _delete(each.path.parent for each in gone if isinstance(each, Result))

    def cancel(self, items: list[Item]) -> None:
        with self.changing():
            for item in items:
                item.to_save = False
                item.cancelled = not item.outcome(self.settings)

    def resume(self, items: list[Item]) -> None:
        """A failure is tried again, as its cause may have been a full disk."""
        with self.changing():
            for item in items:
                item.cancelled = False
                item.inputs = {key: made for key, made in item.inputs.items() if isinstance(made, Input)}
                item.results = {key: made for key, made in item.results.items() if isinstance(made, Result)}

    def prepare_to_save(self, items: list[Item]) -> None:
        """A result that was made in another unit is made again, so that its file is the command's."""
        with self.changing():
            for item in items:
                item.to_save = bool(item.shown(self.settings))

    def remove(self, items: list[Item]) -> None:
        with self.changing():
            order = list(self.items)
            for item in items:
                self.items.pop(item.id, None)
            if (selected := self.settings.selected) and selected not in self.items:
                place = order.index(selected)
                near = (name for name in [*order[place:], *reversed(order[:place])] if name in self.items)
                self.settings = self.settings._replace(selected=next(near, None))
            needed = {drop for item in self.items.values() for drop in item.drops}
            unused = {drop for item in items for drop in item.drops} - needed
            results = [made for item in items for made in item.results.values() if isinstance(made, Result)]
        _delete([*unused, *(result.path.parent for result in results)])


def _delete(folders: Iterable[Path]) -> None:
    for folder in folders:
        shutil.rmtree(folder, ignore_errors=True)
