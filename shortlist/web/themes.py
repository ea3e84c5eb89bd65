"""A run's new subjects."""

from django.urls import URLPattern

urlpatterns: list[URLPattern] = []
