from django.urls import include, path

from shortlist.api import monitoring

urlpatterns = [
    path("healthz", monitoring.healthz, name="healthz"),
    path("metrics", monitoring.metrics, name="metrics"),
    path("api/", include("shortlist.api.urls")),
    path("", include("shortlist.web.urls")),
]
