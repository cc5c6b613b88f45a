import numpy as np
import pytest
from scipy import optimize, special, stats
from sklearn.metrics import roc_auc_score

from hipviewer.stats import bootstrap, summary
from hipviewer.stats.binormal import fit_binormal
from hipviewer.stats.intervals import (
    delong_interval,
    delong_variance,
    paired_test,
    proportion_interval,
    student_quantile,
)
from hipviewer.stats.roc import Undefined, roc_curve
from hipviewer.stats.summary import summarise


def normal_scores(count, seed=0, shift=1.0, spread=1.0):
    truth = np.arange(count) % 2 == 0
    return truth, np.random.default_rng(seed).normal(truth * shift, np.where(truth, spread, 1))


def test_the_interval_by_patient_covers_the_true_auc_where_delongs_does_not():
    generator, covered = np.random.default_rng(0), []
    patients = np.repeat(np.arange(80), 5)
    truth = (patients % 2 == 0) & (np.arange(400) % 5 < 4)
    true_auc = stats.norm.cdf(1 / np.sqrt(2))
    for _ in range(400):
        roc = roc_curve(
            truth, truth + 0.9 * generator.normal(size=80)[patients] + generator.normal(0, 0.19**0.5, 400)
        )
        covered.append(
            [i.low <= true_auc <= i.high for i in (delong_interval(roc, patients), delong_interval(roc))]
        )
    by_patient, independent = np.mean(covered, axis=0)
    assert 0.92 < by_patient < 0.98
    assert independent < 0.85


def test_copying_each_patients_case_narrows_nothing():
    truth, scores = normal_scores(60)
    other = scores + normal_scores(60, seed=1)[1]
    once, copied = (lambda s: roc_curve(truth, s)), (lambda s: roc_curve(truth.repeat(4), s.repeat(4)))
    patients = np.arange(60).repeat(4)
    assert delong_variance(copied(scores), patients) == pytest.approx(delong_variance(once(scores)))
    assert paired_test(copied(scores), copied(other), patients).p == pytest.approx(
        paired_test(once(scores), once(other)).p
    )
    reported, plain = summarise(copied(scores), patients).interval, delong_interval(once(scores))
    assert reported.method == "bootstrap by patient"
    assert reported.high - reported.low == pytest.approx(plain.high - plain.low, rel=0.15)


def test_the_bootstrap_equals_resampling_the_cases_themselves(monkeypatch):
    monkeypatch.setattr(bootstrap, "REPLICATES", 40)
    truth, scores = normal_scores(45)
    scores, roc = scores.round(1), roc_curve(truth, scores.round(1))
    patients = bootstrap._renumbered(np.arange(45) // 3, roc)
    areas, parts, reached = [], [], []
    for counts in np.concatenate(list(bootstrap.draw_counts(15, 45, seed=3))):
        drawn = np.repeat(np.arange(45), counts[patients])
        again = roc_curve(truth[drawn], scores[drawn])
        areas.append(roc_auc_score(truth[drawn], scores[drawn]))
        parts.append(again.partial_auc(specificity=0.8))
        reached.append(again.at_sensitivity(0.9).specificity)
    found = bootstrap.bootstrap_roc(roc, patients, specificity=0.8, sensitivity=0.9, seed=3)
    fewest = min(len(set(patients[side])) for side in (truth, ~truth))
    errors = stats.t.ppf(0.975, fewest - 1) * np.sqrt(fewest / (fewest - 1)) * np.array([-1, 1])
    logits = special.logit(roc.auc) + errors * np.std(areas) / (roc.auc * (1 - roc.auc))
    assert (found.auc.low, found.auc.high) == pytest.approx(special.expit(logits), abs=1e-4)
    for interval, values in [(found.partial_auc, parts), (found.specificity, reached)]:
        expected = np.quantile(values, special.ndtr(errors))
        assert (interval.low, interval.high) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(("patients", "tolerance"), [(2, 0.12), (3, 0.01), (6, 1e-3), (30, 1e-6)])
def test_students_quantile_is_scipys(patients, tolerance):
    assert student_quantile(patients) == pytest.approx(stats.t.ppf(0.975, patients - 1), rel=tolerance)


def test_intervals_by_patient_cover_the_truth_with_few_patients(monkeypatch):
    monkeypatch.setattr(bootstrap, "REPLICATES", 100)
    generator, patients, covered = np.random.default_rng(0), np.arange(24).repeat(4), []
    truth, true_auc = patients < 8, special.ndtr(1.5 / np.sqrt(2))
    for _ in range(400):
        noise = (generator.normal(size=24)[patients] + generator.normal(size=96)) / np.sqrt(2)
        roc = roc_curve(truth, 1.5 * truth + noise)
        intervals = summary.auc_interval(roc, patients), delong_interval(roc, patients)
        covered.append([interval.low <= true_auc <= interval.high for interval in intervals])
    assert np.mean(covered, axis=0) == pytest.approx(0.95, abs=0.025)  # plain percentiles give 0.9


def test_the_bootstrap_ignores_the_order_of_rows_and_the_patients_names():
    (truth, scores), patients = normal_scores(90), np.arange(90) // 3
    order = np.random.default_rng(0).permutation(90)
    shuffled = summarise(roc_curve(truth[order], scores.round(1)[order]), 100 - patients[order])
    assert shuffled.interval == summarise(roc_curve(truth, scores.round(1)), patients).interval


def test_many_cases_get_delongs_interval_by_patient(monkeypatch):
    monkeypatch.setattr(summary, "MAX_BOOTSTRAP_CASES", 50)
    assert summarise(roc_curve(*normal_scores(60)), np.arange(60) // 2).interval.method == "DeLong by patient"


def test_perfect_separation_gets_an_interval_with_width_and_no_az():
    found = summarise(roc_curve([0] * 10 + [1] * 10, range(20)))
    assert 0.75 < found.interval.low < 0.9 and found.interval.high == 1
    assert found.binormal is None
    assert "degenerate" in " ".join(found.notes)


def test_one_positive_patient_gives_no_interval():
    found = summarise(roc_curve([1, 1, 0, 0, 0], [5, 2, 3, 1, 0]), np.array([0, 0, 1, 2, 3]))
    assert found.interval is None
    assert "at least two patients" in found.notes[0]


def test_scores_that_rank_alike_do_not_differ():
    truth, scores = normal_scores(40)
    assert paired_test(roc_curve(truth, scores), roc_curve(truth, np.exp(scores))).p == 1
    with pytest.raises(Undefined):
        paired_test(roc_curve(truth, truth), roc_curve(truth, ~truth))


def test_wilsons_interval_agrees_with_scipy_and_widens_for_patients():
    successes = np.arange(40) < 28
    expected = stats.binomtest(28, 40).proportion_ci(method="wilson")
    found, clustered = proportion_interval(successes), proportion_interval(successes, np.arange(40) // 4)
    assert (found.low, found.high) == pytest.approx((expected.low, expected.high))
    assert clustered.low < found.low - 0.1


def test_the_binormal_fit_is_the_maximum_that_a_general_optimiser_finds():
    truth, scores = normal_scores(300, shift=1.5, spread=1.6)
    ratings = np.digitize(scores, [-0.5, 0.4, 1.2, 2])
    counts = [np.bincount(ratings[side], minlength=5) for side in (~truth, truth)]

    def cost(p):
        cuts = np.r_[-np.inf, np.sort(p[2:]), np.inf]
        shares = np.diff(stats.norm.cdf([cuts, abs(p[1]) * cuts - p[0]]))
        return -np.sum(counts * np.log(shares))

    best, fit = optimize.minimize(cost, [1, 1, -0.5, 0.4, 1.2, 2]), fit_binormal(roc_curve(truth, ratings))
    assert (fit.a, fit.b, fit.log_likelihood) == pytest.approx((*best.x[:2], -best.fun), abs=1e-4)


@pytest.mark.parametrize(("shift", "spread"), [(1.5, 2.0), (4, 1.0), (-1, 0.4)])
def test_the_binormal_fit_recovers_its_parameters_from_ranks_alone(shift, spread):
    truth, scores = normal_scores(60_000, shift=shift, spread=spread)
    fit = fit_binormal(roc_curve(truth, np.exp(scores)))
    assert (fit.a, fit.b) == pytest.approx((shift / spread, 1 / spread), rel=0.06)
    assert fit.az == pytest.approx(stats.norm.cdf(shift / np.hypot(1, spread)), abs=3 * fit.error)


def test_small_samples_get_a_fit_or_are_called_degenerate():
    for seed in range(60):
        roc = roc_curve(*normal_scores(10 + seed, seed, shift=seed % 4, spread=0.4 + seed % 3))
        try:
            assert fit_binormal(roc).az == pytest.approx(roc.auc, abs=0.08)
        except Undefined as reason:
            assert "degenerate" in str(reason)


@pytest.mark.parametrize("scores", [[0, 0, 1, 0, 1, 1], [2, 3, 4, 1, 5, 6]])
def test_two_values_or_a_flat_step_have_no_az(scores):
    with pytest.raises(Undefined, match="degenerate"):
        fit_binormal(roc_curve([0, 0, 0, 1, 1, 1], scores))
