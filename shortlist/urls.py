from django.urls import include, path

urlpatterns = [
    path("api/", include("shortlist.api.urls")),
    path("", include("shortlist.web.urls")),
]
