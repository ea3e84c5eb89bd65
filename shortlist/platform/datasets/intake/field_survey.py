"""What a pass over the rows shows of one field: its labels, and whether a row takes several."""

from collections import Counter
from collections.abc import Iterator, Sequence

from shortlist.classifiers.data.label_cells import BLANK, Labels
from shortlist.classifiers.data.label_lists import Lists
from shortlist.classifiers.data.placeholders import are_placeholders, likely_placeholders
from shortlist.classifiers.data.spelling import label_key
from shortlist.platform.datasets.intake import names, separators
from shortlist.platform.datasets.intake.fields import Field
from shortlist.platform.datasets.intake.options import (
    NO_TAGS,
    NONE,
    UNLABELLED,
    NeedsInput,
    Options,
    quoted,
)
from shortlist.platform.datasets.intake.table import Table


class FieldSurvey:
    """Show it every row with `note`, then `settle` it. The table's rows then have their meaning."""

    def __init__(self, field: Field, table: Table, options: Options) -> None:
        self.name, self.named, self.is_another = field.name, field.named, field.is_another
        # The signs that other columns may need, which an answer must therefore repeat.
        self.other_signs = options.signs if table.chosen.fields[1:] else []
        self.spellings: Counter[str] = Counter()  # rows by label as typed
        self.labelled = 0  # rows, with those that have no tag
        self.with_several = 0  # rows
        self.first_with_several: tuple[int, Labels] = (0, ())  # its line and labels
        self.takes_several = False
        self.separator = "" if field.separator == NONE else field.separator or ""
        self.empty_label = UNLABELLED  # what a row without labels was taken for
        self._field, self._table, self._options = field, table, options
        self._keys: set[str] = set()
        self._without: Counter[Labels | None] = Counter()
        field.meanings = {}

    def note(self, line: int, labels: Labels | None) -> None:
        if not labels or labels is BLANK:
            self._without[labels] += 1
            return
        self.labelled += 1
        for label in labels:
            if label not in self.spellings:
                self._note_new(label)
            self.spellings[label] += 1
        if len(labels) > 1:
            self.with_several += 1
            if self.with_several == 1:
                self.first_with_several = (line, labels)

    def settle(self) -> list[str]:
        """Returns what the user should know. Raises NeedsInput if the labels look wrong."""
        self._check_for_ids()
        self._field.meanings = {BLANK: None, (): None}
        is_told = self._options.empty_label == NO_TAGS and len(self._table.chosen.fields) == 1
        self.takes_several = self.with_several > 0 or is_told or self._field.known.takes_several
        return [*self._settle_placeholders(), *self._settle_empty_rows(), *self._withdrawn()]

    def _note_new(self, label: str) -> None:
        self._keys.add(label_key(label))
        if len(self._keys) > (most := self._table.limits.labels):
            check_for_lists([self])
            raise self.wrong_column(
                f"has more than the limit of {most:,} labels, as a column of ids or texts would"
            )

    def _settle_placeholders(self) -> Iterator[str]:
        if are_placeholders(self.spellings) and not self.takes_several:
            self._field.meanings |= {(spelling,): None for spelling in self.spellings}
            self.spellings, self.labelled = Counter(), 0
            yield f"Column {quoted([self.name])} holds only -1, so the rows are unlabelled."
        elif likely := likely_placeholders(self.spellings):
            yield (
                f"In column {quoted([self.name])}, {quoted(likely)} was taken for a label. If it "
                "marks the rows that have none, empty those cells."
            )

    def _settle_empty_rows(self) -> Iterator[str]:
        """`[]` and a row of zeros say "no tag". So does an empty cell, where nothing else can."""
        if not self.takes_several:
            return
        wanted = self._options.empty_label
        empty = BLANK if (self._field.is_typed or wanted) and not self._without[()] else ()
        rows = sum(self._without[each] for each in {empty, ()})
        # Where most cells are empty, more likely nobody has come to them yet.
        is_untouched = not self.labelled or (empty and rows > self.labelled)
        self.empty_label = wanted or (UNLABELLED if is_untouched else NO_TAGS)
        if self.empty_label == NO_TAGS:
            self._field.meanings |= {empty: (), (): ()}
            self.labelled += rows
        if rows and not wanted:
            taken = "to have no tag, not to be unlabelled"
            if self.empty_label == UNLABELLED:
                taken = "to be unlabelled, not to have no tag"
            yield f"Rows with nothing in {quoted([self.name])}: {rows:,}. They were taken {taken}."

    def _withdrawn(self) -> Iterator[str]:
        if rows := self._without[None]:
            yield (
                f"Rows whose {quoted([self.name])} was rejected, skipped or not agreed on: "
                f"{rows:,}. They are unlabelled."
            )

    def doubtful_lists(self) -> Lists | None:
        signs = self._options.signs
        if self._field.is_whole or NONE in signs or (self.separator and self.with_several):
            return None
        lists = separators.doubtful_lists(self.spellings, self._field.known)
        return lists if lists and lists.separator not in signs else None

    def _check_for_ids(self) -> None:
        if names.is_id(self.name):
            fewest_rows = 3
        elif all(any(map(str.isdigit, label)) for label in self.spellings):
            fewest_rows = 20
        else:
            fewest_rows = 200  # a small file may well hold one example of each label
        values = len(self.spellings)
        if self.labelled >= fewest_rows and values >= 0.95 * self.spellings.total():
            raise self.wrong_column(
                f"looks like an id: it has {values:,} values in {self.labelled:,} rows"
            )

    def wrong_column(self, cause: str) -> NeedsInput:
        return NeedsInput(
            f"Column {quoted([self.name])} {cause}. Choose the column "
            "that holds the labels, or none for an unlabelled file.",
            "label_column",
            self._table.preview["label_choices"],
        )


def check_for_lists(fields: Sequence[FieldSurvey]) -> None:
    if doubted := {each.name: lists for each in fields if (lists := each.doubtful_lists())}:
        raise separators.ask_about(doubted, fields[0].other_signs)
