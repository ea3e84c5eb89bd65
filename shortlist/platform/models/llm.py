from django.db import models

from shortlist.platform.models.projects import Project
from shortlist.platform.models.work import Work


class Server(models.Model):
    """An LLM server that staff added to those in OLLAMA_HOST."""

    url = models.CharField(max_length=255, unique=True)
    token = models.CharField(max_length=255, blank=True)
    slots = models.PositiveSmallIntegerField(default=1)

    class Meta:
        ordering = ("id",)

    def __str__(self) -> str:
        return self.url


class Pull(Work):
    """The download of an LLM to one server."""

    work_kind = "pull"

    server_url = models.CharField(max_length=255)
    name = models.CharField(max_length=255)

    def __str__(self) -> str:
        return f"Pull of {self.name}"


class LLMCall(models.Model):
    """One request and its answer. The same request is never sent twice within a project.

    It holds its prompt, examples and reply only where a page can show them. The others keep just
    the label and the cost, which is all that answering the same request again takes.
    """

    project = models.ForeignKey(
        Project, models.DO_NOTHING, related_name="llm_calls", db_index=False
    )
    digest = models.CharField(max_length=100)
    key = models.CharField(max_length=64)
    # Those that the prompt showed: text, label and similarity.
    examples = models.JSONField(default=list)
    # Their places among the question's examples. Null stands for all of them.
    examples_shown = models.JSONField(null=True)
    label = models.TextField(null=True)  # noqa: DJ001 (None is an invalid answer)
    chances = models.JSONField(null=True)  # its probability for each candidate, if it gave any
    problem = models.TextField(blank=True)
    prompt = models.TextField()
    reply = models.TextField()
    prompt_tokens = models.IntegerField()
    reply_tokens = models.IntegerField()
    seconds = models.FloatField()
    created_at = models.DateTimeField(auto_now_add=True, db_index=True)

    class Meta:
        constraints = (
            models.UniqueConstraint(fields=["project", "digest", "key"], name="one_call_a_request"),
        )

    def __str__(self) -> str:
        return f"LLM call {self.pk}"
