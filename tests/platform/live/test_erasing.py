from shortlist.platform.live.rows import runs_of
from shortlist.platform.models import LiveRow, Row
from shortlist.platform.projects import projects
from shortlist.platform.training import training
from tests.fixtures import trained
from tests.platform.erasing.searching import erase, places_with
from tests.platform.live.calling import TICKETS


def test_nothing_of_an_erased_item_is_left(caller, owner, project, dataset, stand_in, told):
    model = trained(training.create_model(owner, project, [dataset], preset="cicle"))
    projects.promote(owner, model)
    caller.choose(audit_share=1)
    hers = [{"id": f"zofia-{n}", "text": f"wombatique refund parcel {n}"} for n in range(6)]
    answers = caller.send([*TICKETS[:20], *hers])
    caller.send([hers[0] | {"text": "wombatique again"}])
    caller.review(answers[-1], "Invoice")
    caller.feedback({"id": "zofia-1", "label": "Return"})
    keys = list(Row.objects.filter(item_id="zofia-2").values_list("text_key", flat=True))
    sizes = {"rows": 1, "estimated_rows": 1, "typical": []}
    runs_of(project).get().themes.create(words=["wombatique"], text_keys=keys, **sizes)
    assert places_with("zofia-", "wombatique") >= {"row", "llmcall", "delivery", "theme"}

    before = caller.live()["weeks"]
    assert erase(caller, item_ids=[row["id"] for row in hers])["live_rows"] == 7
    assert places_with("zofia-", "wombatique") == set()
    assert (LiveRow.objects.count(), caller.live()["weeks"]) == (20, before)
    assert caller.feedback({"id": "zofia-1", "label": "Return"})["unknown_ids"] == ["zofia-1"]
    assert caller.send(hers[:1])[0]["id"]
