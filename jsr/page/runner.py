"""Hands the worker whatever the workspace lacks, starting with the file that the user is looking at."""

import contextlib
import shutil
import threading
from collections.abc import Callable
from typing import Any

from jsr.errors import JsrError
from jsr.inference.choices import choose
from jsr.page import models, tasks
from jsr.page.films import Input, Result
from jsr.page.items import Failure, Item, Recipe
from jsr.page.worker import Stopped, Worker
from jsr.page.workspace import Workspace


class Runner(threading.Thread):
    def __init__(self, workspace: Workspace, worker: Worker) -> None:
        super().__init__(name="jsr-page", daemon=True)
        self._space, self._worker, self._open = workspace, worker, True

    def close(self) -> None:
        with self._space.changing():
            self._open = False
        self.join()

    def run(self) -> None:
        with contextlib.suppress(JsrError, Stopped):
            self._worker.run(tasks.warm_up, progress=lambda _: None, wanted=lambda: self._open)
        while True:
            with self._space.changing():
                item = self._space.lock.wait_for(lambda: not self._open or self._next())
                if not isinstance(item, Item):
                    return
                item.progress, recipe, source = 0.0, item.recipe(self._space.settings), item.input
            with contextlib.suppress(Stopped):
                if source:
                    self._upscale(item, recipe, source)
                else:
                    self._describe(item, recipe)
            with self._space.changing():
                item.progress = None

    def _next(self) -> Item | None:
        settings = self._space.settings
        waiting = [item for item in self._space.items.values() if item.status(settings) == "waiting"]
        return min(waiting, key=lambda item: item.id != settings.selected, default=None)

    def _describe(self, item: Item, recipe: Recipe) -> None:
        made: Input | Failure
        try:
            choices = choose(settings=dict(recipe.conditions), sdk=self._space.dji_sdk)
            description = self._run(item, recipe, tasks.describe, item.source, choices)
            if not description:
                made = Failure("It holds no table.", skipped=True)
            elif item.burst:
                made = Input(item.source, choices, description._replace(frames=1), item.burst.frame)
            else:
                made = Input(item.source, choices, description)
        except JsrError as error:
            made = Failure(str(error))
        with self._space.changing():
            item.inputs[recipe.conditions] = made
            if isinstance(made, Input) and not recipe.conditions:
                item.sensor = made.description.sensor

    def _upscale(self, item: Item, recipe: Recipe, source: Input) -> None:
        scale, folder = recipe.scale, None
        options = {"scale": scale, "model": models.name_of(recipe.model, scale), "unit": recipe.unit}
        options |= {"dji_sdk": self._space.dji_sdk, **dict(recipe.conditions)}
        try:
            folder = self._space.new_folder()
            if burst := item.burst:
                options |= {
                    "reference": burst.frame + 1 if burst.stretch else str(item.source),
                    "frames": burst.stretch,
                }
                sources = [member.source for member in burst.members]
                report = self._run(item, recipe, tasks.merge_burst, sources, folder, options)
            else:
                target = folder / f"{item.stem}_x{scale}{item.suffix}"
                report = self._run(item, recipe, tasks.upscale_file, item.source, target, options)
            self._space.keep(item, recipe, Result(report.path, source, scale, recipe.unit, report))
            folder = None
        except (JsrError, OSError) as error:
            self._space.keep(item, recipe, Failure(str(error)))
        finally:
            if folder:
                shutil.rmtree(folder, ignore_errors=True)

    def _run[T](self, item: Item, recipe: Recipe, task: Callable[..., T], *arguments: Any) -> T:
        space = self._space

        def progress(share: float) -> None:
            with space.changing():
                item.progress = share

        def wanted() -> bool:
            with space.lock:
                same = item.recipe(space.settings)[:-1] == recipe[:-1]
                return self._open and item.id in space.items and same and item.status(space.settings) == "working"

        return self._worker.run(task, *arguments, progress=progress, wanted=wanted)
