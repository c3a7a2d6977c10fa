"""The training data of RealComm's four settings."""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np

from ..arguments import require_choice, require_positive
from ..files import PathLike
from ..findings import UsageError, count
from ..randomness import generator
from ..release.clips import Row
from ..release.epochs import Batched, Epoch
from ..release.selection import Fold
from ..release.window import Window
from .own import OwnData
from .pool import Pool, training_pool

SETTINGS = ("F", "A", "T", "A+T")
Transform = Callable[..., np.ndarray]


def mixture(
    release: PathLike,
    setting: str = "A+T",
    *,
    digital: Any = None,
    augment: Transform | None = None,
    usual_augment: Transform | None = None,
    call_share: float | None = None,
    draws: int = 1,
    length: int | None = None,
    crop: Literal["start", "random"] = "start",
    pad: Literal["repeat", "zeros"] = "repeat",
    sample_rate: int | None = None,
    seed: int = 0,
    fold: Fold | None = None,
    **filters: Any,
) -> "Mixture":
    """Training examples from a release's train split, or from a fold's train side. Calls are never augmented.

    setting: "F" is digital speech with `usual_augment`, and "A" the same speech with RealComm-Aug in its place.
        "T" and "A+T" add the training calls to those two.
    digital: your own digital speech in place of the release's: what `load` returns, a table with path and label,
        or a sequence of (audio, label) or of dicts with audio and label. Labels are "bonafide" or "spoof".
    augment: an `Augment` with your own recipe; `Augment(seed=seed)` unless given.
    usual_augment: your model's usual augmentation, called as f(samples, sample_rate).
    call_share: the share of calls in an epoch, reached by repeating the side that falls short.
    draws: how often each digital clip comes in an epoch, with other augmentation each time.
    length, crop, pad, sample_rate, filters: as for `load`. A filter on route and the like spares digital rows.
    """
    require_choice("setting", setting, SETTINGS)
    window = Window(length, crop, pad, int(seed))
    pool = training_pool(release, sample_rate, fold, filters)
    return Mixture(pool, setting, window, digital, augment, usual_augment, call_share, draws)


class Mixture(Batched[Row]):
    """A dataset whose rows have id, domain, language, label (0 spoof, 1 bonafide), audio_digest and float32 audio.

    The digital rows come first, so shuffle it. Call `set_epoch` for new augmentation and crops.
    """

    def __init__(
        self,
        pool: Pool,
        setting: str,
        window: Window,
        digital: Any = None,
        augment: Transform | None = None,
        usual_augment: Transform | None = None,
        call_share: float | None = None,
        draws: int = 1,
    ) -> None:
        super().__init__(window.seed, Epoch())
        require_positive("draws", draws)
        check_share(call_share)
        self.setting, self.sample_rate = setting, pool.calls.sample_rate
        self._window, self._calls = window, pool.calls
        self._digital = pool.digital if digital is None else OwnData(digital, pool)
        self._usual_augment, self._augment = usual_augment, None
        if "A" in setting:
            from ..augment.pipeline import Augment

            self._augment = Augment(seed=window.seed) if augment is None else augment
        self.n_digital, self.n_calls = len(self._digital) * draws, len(pool.calls) * ("T" in setting)
        if not self.n_digital:
            raise UsageError("the release has no digital training rows; give your own with --digital")
        if "T" in setting and not self.n_calls:
            raise UsageError(f"setting {setting} needs training calls, and there are none; use F or A")
        if self.n_calls and call_share is not None:
            odds = call_share / (1 - call_share)
            self.n_digital, self.n_calls = (
                max(self.n_digital, round(self.n_calls / odds)),
                max(self.n_calls, round(self.n_digital * odds)),
            )

    def __len__(self) -> int:
        return self.n_digital + self.n_calls

    def __repr__(self) -> str:
        return f"<Mixture {self.setting}: {self.n_digital:,} digital, {count(self.n_calls, 'call')}>"

    def _item(self, index: int, epoch: int) -> Row:
        is_call = index >= self.n_digital
        side = self._calls if is_call else self._digital
        draw, place = divmod(index - self.n_digital * is_call, len(side))
        if draw == (self.n_calls if is_call else self.n_digital) // len(side):
            # The last round is partial. Drawing it keeps it from favouring the first shards.
            place = int(generator(self._seed, epoch, is_call, "partial").permutation(len(side))[place])
        row = side[place]
        key = f"{row['id']}#{draw}" if draw else row["id"]
        audio = row["audio"][slice(*self._window.span(len(row["audio"]), key, epoch))]
        # Augment before padding: a call's repeats are exact, so exact repeats must not mark a clip as a call.
        if not is_call and self._augment is not None:
            audio = self._augment(audio, self.sample_rate, key=key, epoch=epoch)
        elif not is_call and self._usual_augment is not None:
            audio = np.asarray(self._usual_augment(audio.copy(), self.sample_rate))[: self._window.length]
        return row | {"domain": "call" if is_call else "digital", "audio": self._window.fill(audio)}

    def _batch(self, indices: np.ndarray, epoch: int) -> Row:
        rows = [self._item(index, epoch) for index in indices.tolist()]
        batch: Row = {name: [row[name] for row in rows] for name in rows[0]}
        return batch | {name: np.asarray(batch[name]) for name in ["label", *["audio"] * bool(self._window.length)]}


def check_share(call_share: float | None) -> None:
    if call_share is not None and not 0 < call_share < 1:
        raise UsageError(f"call_share is {call_share}; use a fraction between 0 and 1, such as 0.5")
