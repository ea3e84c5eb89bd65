"""Workers, LLM servers, pulls, and the addresses that webhooks may call."""

from dataclasses import asdict
from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from shortlist.api.base import WORK_FIELDS, Input, Resource, WorkResource
from shortlist.jobs import health
from shortlist.platform.llm import server_removal, servers
from shortlist.platform.models import Pull, Server, WebhookOrigin
from shortlist.platform.projects import webhooks
from shortlist.platform.projects.access import require_staff


class StaffResource(Resource):
    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        require_staff(self.user)

    def rows(self) -> QuerySet[Any]:
        return self.table._default_manager.all()


class SystemSerializer(Input):
    queues = serializers.ListField(child=serializers.DictField())
    workers = serializers.ListField(child=serializers.DictField())
    servers = serializers.ListField(child=serializers.DictField())


class ServerSerializer(Input):
    id = serializers.IntegerField(read_only=True)
    url = serializers.CharField(
        max_length=255,
        help_text="Of Ollama, or of an OpenAI-compatible server if it ends in /v1 or /openai.",
    )
    slots = serializers.IntegerField(required=False, help_text="Requests in flight at once.")
    token = serializers.CharField(max_length=255, required=False, write_only=True)
    has_token = serializers.SerializerMethodField()

    def get_has_token(self, server: Server) -> bool:
        return bool(server.token)


class ServerChangeSerializer(Input):
    slots = serializers.IntegerField(required=False)
    token = serializers.CharField(
        max_length=255, required=False, allow_blank=True, help_text="Empty removes the token."
    )


class ServerRemovalSerializer(Input):
    in_use = serializers.BooleanField(default=False, help_text="Remove it although it is in use.")


class Servers(StaffResource):
    table = Server
    serializer_class = ServerSerializer

    @extend_schema(responses=SystemSerializer)
    def system(self, request: Request) -> Response:
        """Queues, workers, and every LLM server with its LLMs."""
        return Response(
            {
                "queues": [asdict(queue) for queue in health.queue_states()],
                "workers": list(health.live_workers().values("host", "queue", "seen_at")),
                "servers": [asdict(state) for state in servers.host_states(in_detail=True)],
            }
        )

    def create(self, request: Request) -> Response:
        """Add a server, or change what is given of one already known."""
        return self.answer(servers.set_server(self.user, **self.read(ServerSerializer)), 201)

    @extend_schema(request=ServerChangeSerializer)
    def partial_update(self, request: Request, **path: int) -> Response:
        server, given = self.get_object(), self.read(ServerChangeSerializer)
        return self.answer(servers.change_server(self.user, server, **given))

    @extend_schema(parameters=[ServerRemovalSerializer])
    def destroy(self, request: Request, **path: int) -> Response:
        """Answers 409 while a promoted model or running work needs it, unless `in_use` is true."""
        server, given = self.get_object(), self.read(ServerRemovalSerializer, request.query_params)
        server_removal.remove_server(self.user, server, **given)
        return Response(status=204)


class LLMsSerializer(Input):
    llms = serializers.ListField(child=serializers.CharField())


class LLMs(Resource):
    table = Server
    serializer_class = LLMsSerializer

    def names(self, request: Request) -> Response:
        """The LLMs that a model or an experiment can use."""
        return Response({"llms": servers.llm_names()})


class PullSerializer(serializers.ModelSerializer[Pull]):
    class Meta:
        model = Pull
        fields = (*WORK_FIELDS, "server_url", "name")
        read_only_fields = WORK_FIELDS


class Pulls(StaffResource, WorkResource):
    table = Pull
    serializer_class = PullSerializer

    @extend_schema(responses={202: PullSerializer})
    def create(self, request: Request) -> Response:
        return self.answer_started(servers.create_pull(self.user, **self.read(PullSerializer)))


class WebhookOriginSerializer(Input):
    id = serializers.IntegerField(read_only=True)
    origin = serializers.CharField(max_length=2000)


class OriginRemovalSerializer(Input):
    with_webhooks = serializers.BooleanField(
        default=False, help_text="Delete the webhooks that use it too."
    )


class WebhookOrigins(StaffResource):
    table = WebhookOrigin
    serializer_class = WebhookOriginSerializer

    def create(self, request: Request) -> Response:
        return self.answer(
            webhooks.allow_origin(self.user, self.read(WebhookOriginSerializer)["origin"]), 201
        )

    @extend_schema(parameters=[OriginRemovalSerializer])
    def destroy(self, request: Request, **path: int) -> Response:
        """Answers 409 while webhooks use the origin, unless `with_webhooks` is true."""
        origin, given = self.get_object(), self.read(OriginRemovalSerializer, request.query_params)
        webhooks.forbid_origin(self.user, origin, **given)
        return Response(status=204)
