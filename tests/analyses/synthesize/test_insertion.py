import numpy as np
from scipy.stats import norm

from hipviewer.analyses.synthesize.insertion import SPECIFICITY, detected_share


def test_the_interval_of_detection_covers_the_truth_though_few_controls_set_the_threshold():
    random, truth = np.random.default_rng(0), norm.sf(norm.ppf(SPECIFICITY), 1.5)
    intervals = [
        detected_share(random.normal(1.5, 1, 60), np.arange(60), random.normal(0, 1, 60))[1]
        for _ in range(150)
    ]
    assert np.mean([each.low <= truth <= each.high for each in intervals]) > 0.92
    assert np.median([each.high - each.low for each in intervals]) < 0.55
