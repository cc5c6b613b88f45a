"""Sentences on statistics that are true of every analysis that has them, so that a report says each only once."""

from hipviewer.references import cite
from hipviewer.stats.bootstrap import REPLICATES

AUC = "An AUC is the area under the empirical ROC curve, with ties counted as one half."
INDEPENDENT_INTERVAL = (
    "Where cases are taken as independent, an AUC's 95% CI is from DeLong's method "
    f"{cite('DeLong et al., 1988')}."
)
CLUSTERED_INTERVAL = (
    f"Where a patient has several cases, an AUC's 95% CI is from a bootstrap of {REPLICATES:,} draws of whole "
    f"patients {cite('Efron and Tibshirani, 1993')}, as a t interval on the logit scale."
)
BINORMAL = f"Az is the area under the maximum-likelihood binormal fit {cite('Dorfman and Alf, 1969')}."
RATES = f"Sensitivity and specificity have Wilson's intervals {cite('Wilson, 1927')}."
PRECISION = "Average precision is the mean of the precision at each positive case's score."

STANDARD_METHODS = (AUC, INDEPENDENT_INTERVAL, CLUSTERED_INTERVAL, BINORMAL, RATES, PRECISION)
