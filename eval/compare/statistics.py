"""Ranks and paired tests, over independent units."""

from itertools import combinations
from typing import Any

import numpy as np
from jaxtyping import Float
from scipy import stats


def holm(p_values: list[float]) -> list[float]:
    order = np.argsort(p_values)
    adjusted = np.empty(len(p_values))
    adjusted[order] = np.maximum.accumulate(np.take(p_values, order) * np.arange(len(order), 0, -1))
    return adjusted.clip(max=1).tolist()


def wilcoxon(first: Float[np.ndarray, "units"], second: Float[np.ndarray, "units"]) -> float:
    differs = first != second  # ties carry no sign, and inf − inf no number
    return float(stats.wilcoxon(first[differs] - second[differs]).pvalue) if differs.any() else 1.0


def rank(costs: dict[str, Float[np.ndarray, "units"]]) -> dict[str, Any]:
    """Friedman's mean ranks, best first, and two-sided Wilcoxon tests with Holm's correction.

    `against_best` is corrected over the comparisons with the top method, and `pairs` over all pairs.
    """
    table = np.array(list(costs.values()), float)
    ranks = dict(sorted(zip(costs, stats.rankdata(table, axis=0).mean(1).tolist()), key=lambda item: item[1]))
    pairs, (_, *others) = list(combinations(ranks, 2)), ranks
    raw = [wilcoxon(costs[better], costs[worse]) for better, worse in pairs]
    testable = min(table.shape) > 1 and len(table) > 2 and (table != table[0]).any()
    return {
        "units": table.shape[1],
        "mean_ranks": ranks,
        "friedman_p": float(stats.friedmanchisquare(*table).pvalue) if testable else None,
        "against_best": dict(zip(others, holm(raw[: len(others)]))),
        "pairs": [
            {"better": a, "worse": b, "p": p, "p_holm": q} for (a, b), p, q in zip(pairs, raw, holm(raw))
        ],
    }
