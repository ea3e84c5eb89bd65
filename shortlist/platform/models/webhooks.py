from django.db import models

from shortlist.platform.models.projects import Project
from shortlist.platform.models.work import Work


class WebhookOrigin(models.Model):
    """A scheme, host and port that staff allow webhooks to call."""

    origin = models.CharField(max_length=255, unique=True)

    class Meta:
        ordering = ("id",)

    def __str__(self) -> str:
        return self.origin


class Webhook(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="webhooks")
    origin = models.ForeignKey(WebhookOrigin, models.CASCADE, related_name="webhooks")
    url = models.CharField(max_length=2000)
    secret = models.CharField(max_length=100)

    class Meta:
        ordering = ("id",)

    def __str__(self) -> str:
        return f"Webhook {self.pk}"


class Delivery(Work):
    work_kind = "delivery"

    webhook = models.ForeignKey(Webhook, models.CASCADE, related_name="deliveries")
    payload = models.JSONField()
    tries = models.PositiveSmallIntegerField(default=0)

    def __str__(self) -> str:
        return f"Delivery {self.pk}"
