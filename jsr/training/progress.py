"""Training progress: a bar on a terminal, and plain lines elsewhere."""

import math
import sys
import time

from tqdm import tqdm

from jsr.training.monitor import Progress, Reporter

_SECONDS_BETWEEN_LINES = 10


def _describe(progress: Progress) -> str:
    left = tqdm.format_interval((progress.steps - progress.step) / progress.steps_per_second)
    return (
        f"loss {progress.loss:.5f}, PSNR {progress.psnr:.2f} dB, {progress.steps_per_second:.2f} steps/s, {left} left"
    )


class Lines(Reporter):
    def __init__(self) -> None:
        self._printed_at = -math.inf

    def progress(self, progress: Progress) -> None:
        if time.monotonic() - self._printed_at >= _SECONDS_BETWEEN_LINES or progress.step == progress.steps:
            self._printed_at = time.monotonic()
            self.say(f"step {progress.step}/{progress.steps}: {_describe(progress)}")

    def close(self) -> None:
        pass


class Bar(Reporter):
    def __init__(self) -> None:
        self._bar: tqdm | None = None

    def say(self, message: str) -> None:
        tqdm.write(message)

    def progress(self, progress: Progress) -> None:
        if self._bar is not None and (progress.step < self._bar.n or progress.steps != self._bar.total):
            self.close()  # Another run has begun.
        if self._bar is None:
            layout = "{n}/{total} |{bar}| {desc}"
            self._bar = tqdm(total=progress.steps, bar_format=layout, dynamic_ncols=True, file=sys.stdout, miniters=1)
        self._bar.set_description_str(_describe(progress), refresh=False)
        self._bar.update(progress.step - self._bar.n)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
            self._bar = None


def make_reporter() -> Bar | Lines:
    return Bar() if sys.stdout.isatty() else Lines()
