"""`/healthz` and Prometheus' `/metrics`. Both read PostgreSQL, so all web processes agree."""

from collections.abc import Callable, Iterator
from functools import cache

from django.conf import settings
from django.db import DatabaseError, connection
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.recorder import MigrationRecorder
from django.db.models import Count, Q, Sum
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.utils.crypto import constant_time_compare
from django.views.decorators.http import require_safe
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, Metric, generate_latest
from prometheus_client.core import GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.registry import Collector

from shortlist.api.errors import error_body
from shortlist.jobs import health
from shortlist.jobs.kinds import TABLES
from shortlist.platform.models import Dataset, LLMCall, Run
from shortlist.platform.projects.accounts import find_token

LATENCY_BUCKETS = (0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60)


def answer_probes(
    respond: Callable[[HttpRequest], HttpResponse],
) -> Callable[[HttpRequest], HttpResponse]:
    """The first middleware: probes come by any name over plain HTTP, which later ones refuse."""
    probes = {"/healthz": healthz, "/metrics": metrics}

    def middleware(request: HttpRequest) -> HttpResponse:
        if request.path_info not in probes:
            return respond(request)
        try:
            return probes[request.path_info](request)
        except DatabaseError:
            body = error_body("unavailable", "The database does not answer.")
            return JsonResponse(body, status=503)

    return middleware


@require_safe
def healthz(request: HttpRequest) -> HttpResponse:
    applied = MigrationRecorder(connection).applied_migrations()
    if not _newest_migrations() <= applied.keys():
        return JsonResponse(error_body("unavailable", "Migrations are not applied."), status=503)
    return JsonResponse({"status": "ok"})


@cache
def _newest_migrations() -> set[tuple[str, str]]:
    return set(MigrationLoader(None).graph.leaf_nodes())


@require_safe
def metrics(request: HttpRequest) -> HttpResponse:
    secret = request.headers.get("Authorization", "").removeprefix("Bearer ")
    if not (secret and _opens_metrics(secret)):
        body = error_body("not_authenticated", "Send SHORTLIST_METRICS_TOKEN or a staff token.")
        return JsonResponse(body, status=401, headers={"WWW-Authenticate": "Bearer"})
    registry = CollectorRegistry()
    registry.register(DatabaseCollector())
    return HttpResponse(generate_latest(registry), content_type=CONTENT_TYPE_LATEST)


def _opens_metrics(secret: str) -> bool:
    if constant_time_compare(secret, settings.METRICS_TOKEN):
        return True
    token = find_token(secret)
    return token is not None and token.user.is_staff


class DatabaseCollector(Collector):
    def collect(self) -> Iterator[Metric]:
        jobs = GaugeMetricFamily("shortlist_jobs", "Jobs in each queue", labels=["queue", "state"])
        workers = GaugeMetricFamily(
            "shortlist_workers", "Machines serving each queue", labels=["queue"]
        )
        for queue in health.queue_states():
            jobs.add_metric([queue.name, "waiting"], queue.waiting)
            jobs.add_metric([queue.name, "running"], queue.running)
            workers.add_metric([queue.name], queue.workers)
        work = GaugeMetricFamily("shortlist_work", "Work of each kind", labels=["kind", "status"])
        for kind, table in TABLES.items():
            for status, count in table._default_manager.values_list("status").annotate(Count("pk")):
                work.add_metric([kind, status], count)
        rows = GaugeMetricFamily("shortlist_rows", "Rows imported and classified", labels=["state"])
        rows.add_metric(["imported"], Dataset.objects.aggregate(n=Sum("row_count", default=0))["n"])
        rows.add_metric(["classified"], Run.objects.aggregate(n=Sum("done", default=0))["n"])
        calls = LLMCall.objects.aggregate(
            total=Sum("seconds", default=0),
            count=Count("pk"),
            **{
                f"under_{n}": Count("pk", filter=Q(seconds__lte=s))
                for n, s in enumerate(LATENCY_BUCKETS)
            },
        )
        buckets = [(str(s), calls[f"under_{n}"]) for n, s in enumerate(LATENCY_BUCKETS)]
        latency = HistogramMetricFamily(
            "shortlist_llm_call_seconds",
            "Time of each stored LLM call",
            buckets=[*buckets, ("+Inf", calls["count"])],
            sum_value=calls["total"],
        )
        yield from (jobs, workers, work, rows, latency)
