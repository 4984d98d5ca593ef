"""Ranks and paired tests over independent units, and running times."""

from itertools import combinations, count
from typing import Any

import numpy as np
from jaxtyping import Float
from scipy import stats

LEVEL = 0.05
# SciPy's χ² holds for more than this many methods and units. Smaller tables get a permutation test.
FEW_METHODS, FEW_UNITS = 6, 10
SHUFFLES = 9_999
EXACT_UNITS = 50  # up to this many, Wilcoxon's p is counted and not approximated


def holm(p_values: list[float]) -> list[float]:
    order = np.argsort(p_values)
    adjusted = np.empty(len(p_values))
    adjusted[order] = np.maximum.accumulate(np.take(p_values, order) * np.arange(len(order), 0, -1))
    return adjusted.clip(max=1).tolist()


def _signed_ranks(first: Float[np.ndarray, "units"], second: Float[np.ndarray, "units"]) -> np.ndarray:
    differs = first != second  # ties carry no sign, and inf − inf no number
    differences = first[differs] - second[differs]
    return np.sign(differences) * stats.rankdata(np.abs(differences))


def wilcoxon(first: Float[np.ndarray, "units"], second: Float[np.ndarray, "units"]) -> float:
    """Two-sided. SciPy enumerates every sign where differences tie, which takes it seconds."""
    ranks = _signed_ranks(first, second)
    if len(ranks) > EXACT_UNITS:
        return float(stats.wilcoxon(ranks).pvalue)
    doubled, chances = np.abs(2 * ranks).astype(int), np.ones(1)
    for size in doubled:  # the distribution of the sum of the positive ranks
        chances = (np.pad(chances, (0, size)) + np.pad(chances, (size, 0))) / 2
    smaller = min(doubled[ranks > 0].sum(), doubled[ranks < 0].sum())
    return min(2 * float(chances[: smaller + 1].sum()), 1.0)


def verdict(costs: Float[np.ndarray, "units"], reference: Float[np.ndarray, "units"]) -> str:
    """+ where the costs are significantly lower than the reference's, − where higher, and else =."""
    if wilcoxon(costs, reference) >= LEVEL:
        return "="
    return "+" if _signed_ranks(costs, reference).sum() < 0 else "−"


def units_needed(comparisons: int) -> int:
    """With fewer, not even a clean sweep is significant after Holm's correction."""
    return next(units for units in count(1) if comparisons * 2 / 2**units < LEVEL)


def friedman(table: Float[np.ndarray, "methods units"]) -> float | None:
    if min(table.shape) < 2 or len(table) < 3 or not (table != table[0]).any():
        return None
    ranks = stats.rankdata(table, axis=0)
    if len(table) > FEW_METHODS and table.shape[1] > FEW_UNITS:
        return float(stats.friedmanchisquare(*ranks).pvalue)
    rng, totals = np.random.default_rng(0), np.zeros((SHUFFLES, len(table)))
    for unit in ranks.T:
        totals += rng.permuted(np.broadcast_to(unit, totals.shape), axis=1)
    return (1 + int(np.sum((totals**2).sum(1) >= (ranks.sum(1) ** 2).sum()))) / (1 + SHUFFLES)


def critical_difference(methods: int, problems: int) -> float:
    """Nemenyi's: mean ranks that lie further apart differ significantly."""
    spread = stats.studentized_range.ppf(1 - LEVEL, methods, np.inf)
    return float(spread * np.sqrt(methods * (methods + 1) / (12 * problems)))


def rank(costs: dict[str, Float[np.ndarray, "units"]]) -> dict[str, Any]:
    """Friedman's mean ranks, best first, and two-sided Wilcoxon tests with Holm's correction.

    `against_best` is corrected over the comparisons with the top method, and `pairs` over all pairs.
    """
    table = np.array(list(costs.values()), float)
    ranks = dict(sorted(zip(costs, stats.rankdata(table, axis=0).mean(1).tolist()), key=lambda item: item[1]))
    pairs, (_, *others) = list(combinations(ranks, 2)), ranks
    raw = [wilcoxon(costs[better], costs[worse]) for better, worse in pairs]
    return {
        "units": table.shape[1],
        "mean_ranks": ranks,
        "friedman_p": friedman(table),
        "against_best": dict(zip(others, holm(raw[: len(others)]))),
        "pairs": [
            {"better": a, "worse": b, "p": p, "p_holm": q} for (a, b), p, q in zip(pairs, raw, holm(raw))
        ],
    }


def expected_running_times(
    hits: Float[np.ndarray, "runs targets"], spent: Float[np.ndarray, "runs"]
) -> Float[np.ndarray, "targets"]:
    """All evaluations until a target was hit or the run ended, over the runs that hit it."""
    successes = np.isfinite(hits).sum(0)
    return np.where(successes, np.minimum(hits, spent[:, None]).sum(0) / np.maximum(successes, 1), np.inf)


def numbers(stored: Any) -> np.ndarray:
    """From JSON, in which a cost or a count that was not finite is null."""
    values = np.array(stored, float)
    return np.where(np.isnan(values), np.inf, values)


def deviation(values: Any) -> float:
    return float(np.std(values, ddof=1)) if len(values) > 1 and np.isfinite(values).all() else np.nan
