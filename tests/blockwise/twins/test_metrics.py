import numpy as np
import pytest
from by_blocks import function, how_it_ran, mixed_data
from sklearn import metrics


def scored(n=80):
    d = mixed_data(n=n)
    return d.assign(
        p=1 / (1 + np.exp(-d.x - d.t)),
        h=np.where(d.x > 0, d.g, "b"),
        rare=np.where(d.index < 2, "z", d.g),
        few=d.index < 2,
    )


@pytest.mark.parametrize(
    "source",
    [
        "m.mean_squared_error(d.y, d.x), m.root_mean_squared_error(d.y, d.x - d.x.mean())",
        "m.mean_absolute_error(d.k, d.x, sample_weight=d.w), m.max_error(d.y, d.x)",
        "m.mean_absolute_percentage_error(d.w, d.x), m.median_absolute_error(d.y, d.x)",
        "m.r2_score(d.y, d.x, sample_weight=d.k), m.explained_variance_score(d.y, d.x)",
        "m.r2_score(y_true=d.dropna().gap, y_pred=d.dropna().x)",
        "m.accuracy_score(d.g, d.h), m.accuracy_score(1 * d.t, d.x > d.x.mean())",
        "m.precision_score(d.t, d.p > 0.5)",
        "m.recall_score(d.c, d.c.to_numpy()[::-1], pos_label='u')",
        "m.fbeta_score(d.g, d.h, beta=2, average=None, sample_weight=d.w)",
        "m.f1_score(d.rare, d.h, average='macro'), m.f1_score(d.g, d.h, average='micro')",
        "m.precision_score(d.rare, d.h, average='weighted', zero_division=1)",
        "m.balanced_accuracy_score(d.rare, d.h), m.cohen_kappa_score(d.g, d.h)",
        "m.matthews_corrcoef(d.g, d.h), m.cohen_kappa_score(d.rare, d.h, weights='quadratic')",
        "m.confusion_matrix(d.t, d.x > 0).ravel()",
        "m.confusion_matrix(d.rare, d.h, labels=['z', 'b', 'a'], normalize='all').ravel()",
        "m.roc_auc_score(d.c, d.k), m.roc_auc_score(d.t, d.x / d.y.std(), sample_weight=d.w)",
        "m.roc_auc_score(d.g[d.g != 'c'], d.x[d.g != 'c'])",
        "m.auc(*m.roc_curve(d.c, d.x, pos_label='u')[:2])",
        "np.concatenate(m.precision_recall_fscore_support(d.g, d.h))",
        "m.roc_auc_score(d.few, d.x)",
        "m.average_precision_score(d.c, d.k, pos_label='u')",
        "m.brier_score_loss(d.t, d.p), m.log_loss(d.c, d.p), m.log_loss(d.t, d.p.round())",
    ],
)
def test_a_metric_runs_by_blocks_with_scikit_learns_values(source):
    assert how_it_ran(scored(), function(source, m=metrics)) == "by blocks"


@pytest.mark.parametrize(
    "source",
    [
        "m.precision_score(d.t, d.few)",
        "m.matthews_corrcoef(d.t, d.few), m.cohen_kappa_score(d.few, d.few)",
        "m.balanced_accuracy_score(d.g, d.rare)",
        "m.r2_score(d.few, d.x)",
        "len(m.roc_curve(d.t, d.x)[0])",
        "m.roc_auc_score(d.t, d.k / d.x.std())",
    ],
)
def test_a_lost_class_or_a_tie_gives_scikit_learns_value_and_warning(source):
    how_it_ran(scored(20), function(source, m=metrics), R=40)


def test_frequencies_can_be_the_sample_weight():
    statistic = function("m.roc_auc_score(d.t, d.k, sample_weight=f)", "d, f", m=metrics)
    assert how_it_ran(scored(), statistic, stype="f") == "by blocks"
