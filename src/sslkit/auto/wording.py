"""Python's words for the findings of a fit. Another front end gives its own for some codes."""

from collections.abc import Iterable, Mapping

from sklearn.exceptions import ConvergenceWarning

from sslcore.base.findings import Finding
from sslkit._base.estimator import COLLAPSED
from sslkit._base.findings import FindingWarning
from sslkit._base.validation import warn

NO_LINKS = "A new row has no links, so it is predicted from its columns alone."
SUSPECTS = "with what the other rows suggest. suspect_labels() lists the worst first."
FAR_VALUES = (
    "Labels that lie far from all the others: {count:,}, such as {farthest}. The others go from "
    "{low} to {high}. They were taken for slips or for marks of a missing value, and left out of "
    "the fit and its figures."
)
GAIN = "Another {batch:,} labels would add about {points:.1f} points of accuracy"

# What the user might do next, the most pressing first.
ADVICE = {
    "needs_audit": (
        "There is no figure for how right the results are. For one, label the rows of "
        "suggest(50, audit=1), which are drawn at random, and fit again."
    ),
    "only_hints": (
        "Hints alone cannot tell how right the results are. Label the rows of suggest(50): a fit "
        "learns from them, and is judged by them."
    ),
    "names_by_words": (
        "The classes' names were matched with the texts by their words alone. A pretrained model "
        "knows their meaning too, and often halves the errors: see embed."
    ),
    "classes_unknown": (
        "Nothing tells the classes {names}, so they are never predicted. Label a row of each."
    ),
    "sources_useless": "These sources seem no better than chance, so drop them: {names}.",
    "sources_copied": "These sources repeat each other, and count as one: {names}.",
    "labels_apart": "The labeled rows cannot tell, as they are unlike the unlabeled ones.",
    "labels_picked": "The labeled rows cannot tell, as they are not a random sample.",
    "labels_easy": "The labeled rows cannot tell, as they are easier than the unlabeled ones.",
    "labels_unvoted": "The labeled rows cannot tell, as they lack the unlabeled ones' votes.",
    "classes_untested": "The labeled rows cannot tell, as many hold their class's only label.",
    "too_few_random": "Only {count:,} labels are a random sample and have the full weight.",
    "classes_missed": (
        "Most rows of the classes {names} get another label. Label more rows, or pass costs to "
        "flag a rare class sooner."
    ),
    "novel_rows": (
        "About {share:.0%} of the unlabeled rows seem to be of no labeled class. The accuracy "
        "counts them as wrong, and the shares leave them out. novel_groups() lists them."
    ),
    "far_values": FAR_VALUES,
    "suspect_label": f"1 label disagrees {SUSPECTS}",
    "suspect_labels": f"{{count:,}} labels disagree {SUSPECTS}",
    "label_more": f"{GAIN}. suggest() picks them.",
    "could_stop": f"{GAIN}, so you could stop here.",
    "no_class_left": "A class that has no label is very likely under {share:.0%} of the rows.",
    "audit_more": (
        "confident() accepts no row unread yet. To vouch for an error of 5% takes about "
        "{count:,} more random labels: suggest({count}, audit=1) draws them."
    ),
    "no_sure_rows": "The model is not sure enough of any row for it to be accepted unread.",
    "can_accept": "confident() marks the rows that can be accepted unread.",
}

# What the fit had to do differently, and what its figures leave out.
NOTES = {
    "judged_by": (
        "The figures above rest on the {count:,} labels that are random and have the full weight. "
        "The methods' errors below are on all the labels, so they only compare the methods."
    ),
    "new_rows": (
        "That accuracy counts on the rows' own hints or links. A new row has none, and is right "
        "with a chance of {accuracy}."
    ),
    "sources_unchecked": (
        "No true label has checked a vote, so the sources' accuracies rest on agreement alone. "
        "They are wrong where most votes are."
    ),
    "names_fit": "The classes' names fit the clusters of the rows, so those were used too.",
    "names_unfit": "The classes' names do not fit the clusters of the rows. Descriptions may help.",
    "classes_unlabeled": "Only hints tell the classes that have no label yet: {names}.",
    "small_pool": "It would take {needed:,} unlabeled rows to learn from them.",
    "pool_unrelated": (
        "The labeled rows lie apart from the unlabeled ones, which were therefore not used."
    ),
    "pool_shifted": (
        "The labeled rows lie apart from the unlabeled ones, which seem to hold the same classes "
        "from another source. Their own clusters were used to correct the model."
    ),
    "shares_estimated": (
        "The labels' class shares are not the pool's, so the pool's were estimated."
    ),
    "links": (
        "On hidden labels the error is {linked:.1%} with links and {plain:.1%} without. " + NO_LINKS
    ),
    "links_untested": NO_LINKS,
    "links_unused": "The links were not used, as it takes labels to tell whether they help.",
    "drifted": "On all rows, {name!r} went astray, so its fit on the sample is used.",
    "untested": "It takes two classes with two labels each to test the model, so it is untested.",
    "commonest_class_suffices": (
        "On the hidden labels, always guessing the commonest class does as well. Label more rows, "
        "or add columns that tell the classes apart."
    ),
    "single_labels": "The errors leave out the classes with only one label: {names}.",
    "trial_on_sample": "The errors are those of a trial on {n_rows:,} of the rows.",
    "larger_pool": (
        "The graph gained from a larger pool, so it learned from {n_rows:,} rows. The other "
        "methods saw a random sample."
    ),
    "learned_from_sample": (
        "The methods saw {n_labeled:,} of the labeled rows and {n_unlabeled:,} of the unlabeled "
        "ones, drawn at random. The other rows were only predicted."
    ),
}

WARNINGS = {
    "collapsed": f"{COLLAPSED} To flag a rare class sooner, pass costs.",
    "far_values": FAR_VALUES,
    "positives_unranked": (
        "{estimator} cannot tell the known positives from the unlabeled rows, so its results mean "
        "little. Add positives, or columns that set them apart."
    ),
}
NOT_CONVERGED = "{estimator} did not converge: {reason}. Look in X for extreme values."


def worded(
    findings: Iterable[Finding], templates: Mapping[str, str], instead: Mapping[str, str]
) -> tuple[str, ...]:
    """Word the findings that have one of the `templates`, in the order of those.

    A template in `instead` goes first, and an empty one leaves its finding out.
    """
    paragraphs = (
        instead.get(code, template).format(**finding.values)
        for code, template in templates.items()
        for finding in findings
        if finding.code == code
    )
    return tuple(filter(None, paragraphs))


def warn_of(findings: Iterable[Finding], estimator: str) -> None:
    for finding in findings:
        values = {"estimator": estimator, **finding.values}
        if finding.code == "not_converged":
            warn(NOT_CONVERGED.format(**values), ConvergenceWarning)
        elif finding.code in WARNINGS:
            warn(FindingWarning(WARNINGS[finding.code].format(**values), finding.code, **values))
