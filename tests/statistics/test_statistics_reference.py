"""The statistics beside SciPy's and statsmodels'.

The Rust tests hold the library to `vectors.json`; these hold that file, and the command's own output,
to the reference libraries.
"""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import stats
from statsmodels.stats.proportion import proportion_confint
from statsmodels.tools.eval_measures import mse

VECTORS = Path(__file__).parents[2] / "crates/thinkgate-eval/tests/eval/fixtures/vectors.json"


def wilson(hits, total):
    return list(proportion_confint(hits, total, method="wilson"))


def over_tasks(tasks):
    outcomes = np.concatenate([np.arange(total) < hits for hits, total in tasks]).astype(float)
    groups = np.repeat(np.arange(len(tasks)), [total for _, total in tasks])
    fit = sm.OLS(outcomes, np.ones(len(outcomes))).fit(cov_type="cluster", cov_kwds={"groups": groups})
    share = outcomes.mean()
    size = np.clip(share * (1 - share) / fit.bse[0] ** 2, len(tasks), len(outcomes))
    return wilson(share * size, size)


def passes(successes, trials, k):
    drawn = stats.hypergeom(trials, successes, k)
    return [drawn.pmf(k), drawn.sf(0)]


def scores(scored):
    values, truths = (np.array(column) for column in zip(*scored, strict=True))
    wins = stats.mannwhitneyu(values[truths], values[~truths]).statistic
    return [wins / (truths.sum() * (~truths).sum()), mse(values, truths), np.quantile(values, 0.95)]


def paired_bootstrap(pairs):
    first, second = np.array(pairs).T
    interval = stats.bootstrap(
        (first, second),
        lambda a, b, axis: np.mean(b - a, axis=axis),
        paired=True,
        method="percentile",
        n_resamples=50_000,
        rng=0,
    ).confidence_interval
    return [np.mean(second - first), interval.low, interval.high]


REFERENCES = {each.__name__: each for each in [wilson, over_tasks, passes, scores, paired_bootstrap]}


@pytest.mark.parametrize("name", REFERENCES)
def test_the_fixed_vectors_are_the_reference_values(name):
    cases = json.loads(VECTORS.read_text())[name]
    assert cases
    for given, expected in cases:
        tolerance = 0.005 if name == "paired_bootstrap" else 1e-9
        assert REFERENCES[name](*given) == pytest.approx(expected, abs=tolerance)


def test_report_agrees_with_scipy(tmp_path):
    trials = 4
    solved = np.random.default_rng(1).binomial(trials, [[0.5], [0.7]], size=(2, 60))
    files = [tmp_path / "plain.jsonl", tmp_path / "gated.jsonl"]
    for file, counts in zip(files, solved, strict=True):
        episodes = (
            {"task_id": task, "reward": int(trial < count), "messages": []}
            for task, count in enumerate(counts)
            for trial in range(trials)
        )
        file.write_text("\n".join(map(json.dumps, episodes)))
    printed = subprocess.check_output([os.environ["THINKGATE_BIN"], "report", "--json", *files])
    rows = {row[0]: row[1:] for row in json.loads(printed)["sections"][1]["tables"][0]["rows"]}

    for name, k, kind in [("pass^1", 1, 0), ("pass^3", 3, 0), ("pass@2", 2, 1)]:
        values = np.array([[passes(count, trials, k)[kind] for count in counts] for counts in solved])
        first, second, change = rows[name]
        assert [first["value"], second["value"]] == pytest.approx(values.mean(axis=1))
        assert list(change.values()) == pytest.approx(paired_bootstrap(values.T), abs=0.01)
