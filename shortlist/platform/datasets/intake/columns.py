"""Proposes the text and label columns, by their names and then by what they hold."""

from collections.abc import Sequence
from dataclasses import dataclass

from shortlist.platform.datasets.intake import names
from shortlist.platform.datasets.intake.grid import Record
from shortlist.platform.datasets.intake.header import column, is_number_or_date
from shortlist.platform.datasets.intake.options import NeedsInput, Options, quoted


@dataclass(frozen=True)
class Column:
    name: str
    values: list[str]  # from the sample, without empty cells

    @property
    def prose(self) -> float:
        """The mean length of its values, or 0 for numbers, dates and repeated categories."""
        if not self.values or self.is_numeric or (self.repeats and not self.has_sentences):
            return 0
        return sum(map(len, self.values)) / len(self.values)

    @property
    def has_sentences(self) -> bool:
        return sum(value.count(" ") for value in self.values) >= 3 * len(self.values)

    @property
    def is_numeric(self) -> bool:
        return bool(self.values) and all(map(is_number_or_date, self.values))

    @property
    def repeats(self) -> bool:
        return 1 < len(set(self.values)) <= 0.7 * len(self.values)


@dataclass(frozen=True)
class ChosenColumns:
    text_columns: list[str]
    label_column: str  # "" when the file is unlabelled
    group_column: str  # "" for none, as is the next
    date_column: str
    notes: list[str]  # guesses that the user should know of


def choose_columns(
    header: Sequence[str], sample: Sequence[Record], options: Options
) -> ChosenColumns:
    columns = [Column(name, column(sample, index)) for index, name in enumerate(header)]
    notes: list[str] = []
    label = options.label_column and _named(options.label_column, header, "label_column")
    # What an earlier run added to its export is neither the text nor, unless asked for, the label.
    ours = [name for name in header if names.is_ours(name)] if "decided_by" in header else []
    group, date = (
        _named(name, header, option) if (name := getattr(options, option)) else ""
        for option in ("group_column", "date_column")
    )
    columns = [each for each in columns if each.name not in (*ours, date)] or columns
    if options.text_columns:
        texts = [_named(name, header, "text_columns") for name in options.text_columns]
    else:
        texts = _text_columns([each for each in columns if each.name != label], notes)
    if label is None:
        text_was_guessed = bool(notes)
        others = [each for each in columns if each.name not in texts]
        label = _label_column(others, text_was_guessed, notes) or _reviewed_label(ours, notes)
    if label in texts:
        raise NeedsInput(
            f"{quoted([label])} cannot be both the text and the label. Choose another label "
            "column, or none for an unlabelled file.",
            "label_column",
            [name for name in header if name not in texts],
        )
    if label and label == group:
        raise NeedsInput(
            f"{quoted([label])} cannot be both the label and the group: whole labels would be "
            "left out of training. Choose a column such as the thread or the customer, or none.",
            "group_column",
            [name for name in header if name != label],
        )
    return ChosenColumns(list(dict.fromkeys(texts)), label, group, date, notes)


def _named(wanted: str, header: Sequence[str], option: str) -> str:
    if wanted in header:
        return wanted
    for name in header:
        if name.casefold() == wanted.strip().casefold():
            return name
    raise NeedsInput(
        f"The file has no column {quoted([wanted])}. Choose one of {quoted(header)}, "
        "or set the header row if those are not its column names.",
        option,
        header,
    )


def _best_named(columns: Sequence[Column], tiers: names.Tiers) -> list[Column]:
    """The columns that share the surest name. Empty ones count only when there is no other."""
    ranked = [
        ((not each.values, rank), each)
        for each in columns
        if (rank := names.rank(each.name, tiers)) is not None
    ]
    return [each for rank, each in ranked if rank == min(rank for rank, _ in ranked)]


def _text_columns(columns: Sequence[Column], notes: list[str]) -> list[str]:
    for each in columns:
        if names.rank(each.name, names.TEXT) == 0:
            return [each.name]
    worded = [
        each
        for each in columns
        if each.values and not each.is_numeric and not _describes_label(each.name)
    ]
    subjects = _best_named(worded, [names.SUBJECT])
    bodies = _best_named([each for each in worded if each not in subjects], names.TEXT)
    if len(bodies) == 1 or (not bodies and len(subjects) == 1):
        chosen = subjects[:1] + bodies
        longest = max(worded, key=lambda each: each.prose)
        # A short "Title" beside a long column of an unknown name is not the whole text.
        if bodies or longest.prose <= 2 * chosen[0].prose:
            return [each.name for each in chosen]
        bodies = [*chosen, longest]
    if bodies:
        raise _which_text(bodies, columns)
    if len(columns) == 1:
        return [columns[0].name]

    unnamed = [
        each
        for each in worded
        if not names.is_id(each.name) and names.rank(each.name, names.LABEL) is None
    ]
    by_length = sorted(unnamed, key=lambda each: each.prose, reverse=True)
    likely = [each for each in by_length if 2 * each.prose > by_length[0].prose]
    sentences = [each for each in likely if each.has_sentences]
    likely = sentences or likely or unnamed
    if len(likely) != 1 or (len(columns) > 2 and not sentences and likely[0].prose < 30):
        raise _which_text(likely if len(likely) > 1 else columns, columns)
    notes.append(f"Column {quoted([likely[0].name])} was taken as the text: it reads like one.")
    return [likely[0].name]


def _describes_label(name: str) -> bool:
    """`label_text` and `category description` would give the answer away."""
    parts = names.words(name)
    return len(parts) > 1 and any(parts[0] in tier for tier in names.LABEL[:2])


def _which_text(likely: Sequence[Column], columns: Sequence[Column]) -> NeedsInput:
    return NeedsInput(
        "It is not clear which column holds the text. Choose one or more of "
        f"{quoted(each.name for each in likely)}.",
        "text_columns",
        [each.name for each in columns],
    )


def _label_column(columns: Sequence[Column], text_was_guessed: bool, notes: list[str]) -> str:
    for each in columns:
        if names.rank(each.name, names.LABEL) == 0:
            return each.name
    named = _best_named(columns, names.LABEL[:-1])
    loosely_named = _best_named([each for each in columns if each.repeats], names.LABEL)
    if len(named or loosely_named) > 1:
        raise _which_label(named or loosely_named, columns)
    if named:
        return named[0].name
    if loosely_named:
        return _guessed_label(loosely_named[0], notes)

    others = [each for each in columns if each.values and not names.is_id(each.name)]
    likely = [each for each in others if each.repeats and not each.has_sentences]
    stands_alone = len(others if text_was_guessed else columns) == 1
    if likely and stands_alone and not names.is_known(likely[0].name):
        return _guessed_label(likely[0], notes)
    if text_was_guessed and (likely or (len(others) == 1 and not others[0].is_numeric)):
        raise _which_label(likely or others, columns)
    if likely:
        notes.append(
            f"No column is named like a label. If {quoted(each.name for each in likely)} holds "
            "labels, choose it as the label column."
        )
    return ""


def _reviewed_label(ours: Sequence[str], notes: list[str]) -> str:
    """People's labels only: a model must not be trained or scored on its own answers unasked."""
    reviewed = [name for name in ours if name.endswith("reviewed_label")]
    if not reviewed:
        return ""
    notes.append(
        "This is a run's export, so only reviewed rows have a label. To take the predictions "
        "as labels too, choose “final_label” as the label column."
    )
    return reviewed[-1]


def _guessed_label(guess: Column, notes: list[str]) -> str:
    notes.append(f"Column {quoted([guess.name])} was taken as the label: its values repeat.")
    return guess.name


def _which_label(likely: Sequence[Column], columns: Sequence[Column]) -> NeedsInput:
    return NeedsInput(
        "It is not clear which column holds the label. Choose one of "
        f"{quoted(each.name for each in likely)}, or none for an unlabelled file.",
        "label_column",
        [each.name for each in columns],
    )
