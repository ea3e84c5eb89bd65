"""A linear SVM for each label against the others, with the squared hinge loss and C = 1."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse
from sklearn import config_context
from sklearn.svm import LinearSVC

from shortlist.classifiers.data.sampling import MANY_LABELS
from shortlist.classifiers.data.truths import are_tags, having, label_sizes, members
from shortlist.classifiers.reporting.progress import Progress

MAX_ROWS_TOGETHER = 14_000  # the products of so many take 0.8 GB
# One by one takes time in proportion to rows times labels, and together to the rows' square.
ROWS_A_LABEL_TOGETHER, SOME_LABELS = 45, 10
MAX_DENSE_FEATURES = 4096
DENSE_SHARE = 0.04  # of the rows: BLAS multiplies a commoner feature faster, zeros and all
PASSES = 4
SLACK = 0.5  # what the loss adds to the diagonal of the dual problem: 1 / (2 C)
INTERCEPT_FREEDOM = 0.05  # the square of the constant feature that moves an intercept from -1
ROWS_AT_ONCE = 128
FEW_TAGGED_ROWS = 5  # among so few, an n-gram of a single row is all that there is to go by

Svm = tuple[int, np.ndarray, float]  # a label, its weights and its intercept


def fit_svms(tfidf: sparse.csr_matrix, truths: np.ndarray, progress: Progress) -> Iterator[Svm]:
    """Fit an SVM for each label in `truths`, except one that every row has."""
    sizes = label_sizes(truths)
    labels = np.flatnonzero((sizes > 0) & (sizes < len(truths)))
    few_rows = len(truths) <= ROWS_A_LABEL_TOGETHER * len(labels) and len(labels) >= SOME_LABELS
    few_rows &= not are_tags(truths)  # Only one by one can each tag scale the n-grams its own way.
    together = (few_rows or len(labels) > MANY_LABELS) and len(truths) <= MAX_ROWS_TOGETHER
    return (_together if together else _one_by_one)(tfidf, truths, labels, progress)


def _one_by_one(
    tfidf: sparse.csr_matrix, truths: np.ndarray, labels: np.ndarray, progress: Progress
) -> Iterator[Svm]:
    tfidf, rows_with = tfidf.astype(np.float64), tfidf.getnnz(axis=0)
    # The loose tolerance takes a third of the time of liblinear's own and scores the same.
    svm = LinearSVC(dual=True, tol=1.0, intercept_scaling=0.5, random_state=0)
    for done, label in enumerate(labels.tolist(), start=1):
        own, rows, scales = having(truths, label), tfidf, np.ones(1)
        if are_tags(truths):
            scales = _tag_scales(tfidf[own], rows_with, own.mean())
            values = tfidf.data * scales[tfidf.indices]
            rows = sparse.csr_matrix((values, tfidf.indices, tfidf.indptr), tfidf.shape)
        with config_context(assume_finite=True, skip_parameter_validation=True):
            svm.fit(rows, own)
        yield label, svm.coef_[0] * scales, svm.intercept_[0]
        progress(done / len(labels))


def _tag_scales(own: sparse.csr_matrix, rows_with: np.ndarray, share: float) -> np.ndarray:
    """A tag hangs on a few words of a text. So n-grams count for more as they raise its odds."""
    with_tag = own.getnnz(axis=0)
    odds = (with_tag / share + 2) / ((rows_with - with_tag) / (1 - share) + 2)
    is_chance = (with_tag == 1) & (own.shape[0] > FEW_TAGGED_ROWS)
    return np.sqrt(0.1 + 0.5 * np.log(odds).clip(min=0) * ~is_chance)


def _together(
    tfidf: sparse.csr_matrix, truths: np.ndarray, labels: np.ndarray, progress: Progress
) -> Iterator[Svm]:
    """Dual coordinate descent, as in liblinear, but on products of rows that all labels share.

    A label's weights are a sum of rows, and `duals` holds how much of each. Among many labels
    nearly all of those are 0, so a pass costs far less than reading every row for every label.
    """
    random = np.random.default_rng(0)
    order = random.permutation(len(truths))
    tfidf, owns = tfidf[order], members(truths[order], truths.max() + 1)[:, labels]
    products = _products(tfidf)
    products += INTERCEPT_FREEDOM
    blocks = _blocks(len(truths))
    duals = [sparse.csr_matrix(owns[rows].shape, dtype="f") for rows in blocks]
    for done in range(1, PASSES + 1):
        for at in random.permutation(len(blocks)):
            rows = blocks[at]
            margins = (sparse.vstack(duals).T @ products[:, rows]).T - 1
            moved = _descend(duals[at].toarray(), margins, products[rows, rows], owns[rows])
            duals[at] = sparse.csr_matrix(moved)
        progress(done / PASSES)
    by_label = sparse.vstack(duals).T.tocsr()
    for column, label in enumerate(labels.tolist()):
        own = by_label[column]
        yield label, own.data @ tfidf[own.indices], INTERCEPT_FREEDOM * own.data.sum() - 1


def _descend(
    duals: np.ndarray, margins: np.ndarray, products: np.ndarray, owns: np.ndarray
) -> np.ndarray:
    """A block's duals after the best step for each row in turn, for every label at once.

    A row's margin should reach 1 for its own labels and -1 for the others. Its dual can only be
    positive for the first and negative for the rest.
    """
    gradients = SLACK * duals + margins + 1
    gradients[owns] -= 2
    rates = -1 / (products.diagonal() + SLACK)
    steps = np.empty_like(duals)
    for row, own in enumerate(owns):
        best = (gradients[row] + products[row, :row] @ steps[:row]) * rates[row]
        steps[row] = np.minimum(best, -duals[row])
        np.maximum(best, -duals[row], out=steps[row], where=own)
    return duals + steps


def _products(tfidf: sparse.csr_matrix) -> np.ndarray:
    """The dot product of every two rows."""
    rows_with = tfidf.getnnz(axis=0)
    order = np.argsort(-rows_with, kind="stable")
    common = min(int((rows_with > DENSE_SHARE * tfidf.shape[0]).sum()), MAX_DENSE_FEATURES)
    dense, rare = tfidf[:, order[:common]].toarray(), tfidf[:, order[common:]]
    products, by_feature = dense @ dense.T, rare.T.tocsr()
    for rows in _blocks(len(products)):
        products[rows] += (rare[rows] @ by_feature).toarray()
    return products


def _blocks(count: int) -> list[slice]:
    return [slice(start, start + ROWS_AT_ONCE) for start in range(0, count, ROWS_AT_ONCE)]
