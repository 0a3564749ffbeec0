"""Ranks solutions, and sets aside those that cannot be used. Arrays are (..., k, nq), padded with NaN."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ...base.arrays import Flags, Floats
from ...base.errors import InputError
from ...kinematics.chains import Chain
from ..obstacles import Obstacles
from .preference import Costs

MAX_ROWS = 20_000_000  # Of a call's result, with all turns.


@dataclass(frozen=True, eq=False)
class RejectedBranches:
    """Solutions that cannot be used, each with its reason.

    Attributes:
        q: (..., r, nq).
        count: (...).
        reasons: (..., r): a sentence, or "" in the padding.
        costs: Each (..., r).
    """

    q: Floats
    count: Any
    reasons: Any
    costs: Mapping[str, Floats]


@dataclass(frozen=True, eq=False)
class Selection:
    q: Floats
    count: Any
    costs: Mapping[str, Floats]
    rejected: RejectedBranches


@dataclass(frozen=True, eq=False)
class Ranking:
    chain: Chain
    inside: Floats  # The limits.
    outside: Floats
    start: Floats
    costs: Costs
    obstacles: Obstacles | None

    @cached_property
    def selection(self) -> Selection:
        """Solutions of equal cost keep their order."""
        q = np.concatenate([self.inside, self.outside], axis=-2)
        present = ~np.isnan(q).any(axis=-1)
        rows, starts = q[present], np.broadcast_to(self.start[..., None, :], q.shape)[present]
        each, reasons = self.costs.each(rows, starts), np.full(len(rows), "", object)
        reasons[~np.isfinite(each["total"])] = "The user's cost rules it out."
        if "torque_margin" in each:
            weak = each["torque_margin"] > 1
            shares = each["torque_margin"][weak]
            reasons[weak] = [f"Holding still takes {share:.0%} of an effort limit." for share in shares]
        is_outside = np.nonzero(present)[-1] >= self.inside.shape[-2]
        if self.obstacles:
            hits = np.flatnonzero(~is_outside)[self.obstacles.hit(rows[~is_outside])]
            reasons[hits] = [f"It collides: {pair}." for pair in self.obstacles.describe(rows[hits])]
        reasons[is_outside] = _limit_reasons(self.chain, rows[is_outside])

        table = {name: _scattered(values, present, np.nan) for name, values in each.items()}
        texts = _scattered(reasons, present, "")
        kept, rejected = _Subset(present & (texts == ""), table["total"]), _Subset(texts != "", np.zeros(present.shape))
        set_aside = RejectedBranches(rejected.of(q), rejected.count, rejected.of(texts, ""), rejected.of_each(table))
        return Selection(kept.of(q), kept.count, kept.of_each(table), set_aside)


def turn_counts(chain: Chain) -> list[int]:
    """For each joint that turns, how many whole turns of one angle may lie within its limits."""
    return [int(span / math.tau + 1e-12) + 1 if span > 0 else 1 for span in _spans(chain)]


def _spans(chain: Chain) -> Floats:
    spans = (chain.model.upper - chain.model.lower)[chain.turning]
    return np.where(np.isfinite(spans), spans, -1)


def with_all_turns(chain: Chain, q: Floats) -> Floats:
    """Each solution at every whole turn of the joints that have both limits."""
    model, at, spans, counts = chain.model, chain.turning, _spans(chain), turn_counts(chain)
    if math.prod(counts) * max(math.prod(q.shape[:-1]), 1) > MAX_ROWS:
        remedy = "Split the batch, or narrow the joints' limits."
        raise InputError(f"all turns would be more than {MAX_ROWS} solutions", remedy)
    fewest, most = (np.where(spans > 0, turns, 0)[..., None, :] for turns in chain.turn_range(q))
    turns = fewest + np.arange(math.prod(counts))[:, None] // np.cumprod([1, *counts[::-1]])[-2::-1] % counts
    turned = np.repeat(q[..., None, :], turns.shape[-2], axis=-2)
    turned[..., at] = np.clip(turned[..., at] + math.tau * turns, model.lower[at], model.upper[at])
    turned[(turns > most).any(axis=-1)] = np.nan
    return turned.reshape(*q.shape[:-2], q.shape[-2] * math.prod(counts), q.shape[-1])


def on_rows(q: Floats, function: Callable[[Floats], Any], padding: object) -> Any:
    present = ~np.isnan(q).any(axis=-1)
    return _scattered(function(q[present]) if present.any() else np.array([], type(padding)), present, padding)


def _scattered(values: Any, present: Any, padding: object) -> Any:
    table = np.full(present.shape, padding, values.dtype)
    table[present] = values
    return table


class _Subset:
    """The flagged rows of each target, in the order of a key."""

    def __init__(self, flags: Flags, key: Floats) -> None:
        counts = flags.sum(axis=-1)
        self.count = counts if counts.ndim else int(counts)
        self._order = np.argsort(np.where(flags, key, np.inf), axis=-1, kind="stable")[..., : counts.max(initial=0)]
        self._padding = np.arange(self._order.shape[-1]) >= counts[..., None]

    def of(self, array: Any, padding: object = np.nan) -> Any:
        order = self._order if array.ndim == self._order.ndim else self._order[..., None]
        taken = np.take_along_axis(array, order, axis=self._order.ndim - 1)
        taken[self._padding] = padding
        return taken

    def of_each(self, table: Mapping[str, Floats]) -> dict[str, Floats]:
        return {name: self.of(values) for name, values in table.items()}


def _limit_reasons(chain: Chain, q: Floats) -> list[str]:
    model, at = chain.model, [index for index in chain.positions if index is not None]
    excess = np.maximum(model.lower - q, q - model.upper)[:, at]
    worst = [at[k] for k in excess.argmax(axis=-1)] if len(q) else []
    return [
        f"{model.coordinate_names[i]!r} would be {row[i]:.4g}, outside its limits {model.lower[i]:.4g} to "
        f"{model.upper[i]:.4g}."
        for row, i in zip(q, worst, strict=True)
    ]
