"""The LLM's votes between their table and a labelling's guesses."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from django.db.models import OuterRef, Subquery

from shortlist.classifiers.labelling import Guesses, Neighbourhood, votes
from shortlist.classifiers.labelling.label_guesses import LEAST_TEACHING
from shortlist.classifiers.labelling.llm_rounds import next_round
from shortlist.classifiers.labelling.llm_trial import VoteTrial
from shortlist.classifiers.llm import Answer
from shortlist.platform.annotations import llm_labels
from shortlist.platform.models import Consultation, Label, Labelling, Route, Row, Vote
from shortlist.platform.runs.classifying import NewRow, writing
from shortlist.platform.work import Lease


class Votes:
    """The votes as they stand when a refit begins. Later ones are learnt the next time."""

    def __init__(
        self, labelling: Labelling, consultation: Consultation, today: Mapping[int, Label]
    ) -> None:
        self.labelling, self.consultation, self.today = labelling, consultation, today
        self.ids = {label.name: label.pk for label in today.values()}
        self.trial = VoteTrial.from_json(consultation.trial)
        places = {key: place for place, key in enumerate(labelling.text_keys)}
        stored = list(consultation.votes.all())
        self.is_round_over = all(each.call_id for each in stored)
        self.given = {
            places[each.text_key]: self._read(each)
            for each in stored
            if each.call_id and each.text_key in places
        }

    @property
    def counted(self) -> dict[int, votes.Vote]:
        return self.trial.counted(self.given)

    def record(
        self,
        rows: Sequence[NewRow],
        answers: Mapping[int, str | None],
        guesses: Guesses,
        lease: Lease,
    ) -> None:
        """Annotate the texts whose label is likely, and point their predictions to their calls."""
        if not (counted := self.counted):
            return
        run, keys = self.labelling.run, self.labelling.text_keys
        likely = {
            keys[place]: self.ids[guesses.proposals[place].label]
            for place in guesses.voted
            if guesses.proposals[place].confidence >= LEAST_TEACHING
        }
        row_ids = {row.text_key: row.id for row in rows}
        unanswered = [keys[place] for place in counted if place not in answers]
        key = Subquery(Row.objects.filter(pk=OuterRef(OuterRef("row"))).values("text_key"))
        call = Subquery(self.consultation.votes.filter(text_key=key).values("call"))
        with writing(run, lease):
            recorded = llm_labels.all_of(run.field).filter(text_key__in=unanswered)
            recorded.exclude(text_key__in=likely).delete()
            for text_key, pk in likely.items() - set(recorded.values_list("text_key", "label")):
                llm_labels.record(run.field, row_ids[text_key], text_key, pk)
            run.predictions.filter(decided_by=Route.LLM).update(llm_call=call)

    def go_on(
        self,
        sample: Neighbourhood,
        answers: Mapping[int, str | None],
        guesses: Guesses,
        copies: Sequence[int],
        lease: Lease,
        *,
        is_learning: bool,
    ) -> None:
        """Judge the round that is over, and begin the next if one is due."""
        if not self.is_round_over:
            return
        consultation, trial, keys = self.consultation, self.trial, self.labelling.text_keys
        rounds, queries = consultation.rounds, []
        if consultation.learnt_rounds < rounds:
            trial = trial.after(rounds - 1, self.given, answers)
        if is_learning:
            labels = {name: self.today[pk].description for name, pk in sorted(self.ids.items())}
            queries = next_round(
                sample, labels, answers, guesses, copies=copies, trial=trial, asked=self.given
            )
        new = [
            Vote(
                consultation=consultation,
                text_key=keys[query.row],
                round=rounds,
                offered=[self.ids[name] for name in query.offered],
                probabilities=list(query.offered.values()),
                examples=[
                    [keys[place], self.ids[answers[place] or ""], similarity]
                    for place, similarity in query.examples
                ],
            )
            for query in queries
        ]
        with writing(self.labelling.run, lease):
            Vote.objects.bulk_create(new)
            consultation.store(
                trial=trial.to_json(), learnt_rounds=rounds, rounds=rounds + bool(new)
            )

    def _read(self, vote: Vote) -> votes.Vote:
        picked = self.today.get(vote.picked or 0)
        answer = Answer(picked.name if picked else None, chances=self._named(vote.chances) or None)
        offered = self._named(zip(vote.offered, vote.probabilities, strict=True))
        return votes.Vote(offered, answer, vote.round)

    def _named(self, chances: Iterable[tuple[int, float]]) -> dict[str, float]:
        """By today's labels, the likeliest first. Merged labels add up."""
        named: defaultdict[str, float] = defaultdict(float)
        for pk, chance in chances:
            if pk in self.today:
                named[self.today[pk].name] += chance
        return dict(sorted(named.items(), key=lambda each: -each[1]))
