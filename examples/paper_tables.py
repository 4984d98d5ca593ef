"""The second paper's Tables 4 to 6, at its own settings and a thirtieth of its budget.

python examples/paper_tables.py chars74k/ icdar2003/CharTrialTest/ svt1/
"""

import sys
from pathlib import Path

from lomt_jax import optim
from lomt_jax.eval.compare import compare, tables
from lomt_jax.runs.console import print_table

PARTICLES = 300
paper = optim.dghpso(PARTICLES)
shared = {name: getattr(paper, name) for name in ("c1", "c2", "max_speed", "final_max_speed")}
methods = {
    "DGHPSO": paper,
    "DGHPSO, no local search": optim.dghpso(PARTICLES, local_search=False),
    # Shi and Eberhart's inertia. At DGHPSO's, a swarm without groups collapses to a point.
    "PSO": optim.pso(PARTICLES, inertia=0.9, final_inertia=0.4, **shared),
    **{
        name.upper(): optim.by_name(name, PARTICLES)
        for name in ("qpso", "abc", "mabc", "iabc", "de", "rank_de")
    },
    **{f"DGHPSO, {particles} particles": optim.dghpso(particles) for particles in (150, 250)},
}
# One run at a time stays in a CPU's cache.
settings = {"seeds": 5, "evaluations": 3_001_000, "memory": 100_000_000, "out": "runs/paper-tables"}

if __name__ == "__main__":
    results = compare("chars:hog", methods, data=list(map(Path, sys.argv[1:])), **settings)
    print_table(*tables.main_table(results["problems"][0]))
