"""Visiting pages with Django's test client."""

from django.contrib.messages import ERROR, get_messages
from django.test import Client
from django.urls import reverse


def signed_in_as(user):
    client = Client()
    client.force_login(user, "django.contrib.auth.backends.ModelBackend")
    return client


def url(route, *subjects):
    return reverse(route, args=[getattr(subject, "pk", subject) for subject in subjects])


def refusals(response):
    """What a page or a redirect has to say against a request."""
    said = [str(m) for m in get_messages(response.wsgi_request) if m.level == ERROR]
    form = response.context and response.context.get("form")
    return said + [error for errors in (form.errors.values() if form else []) for error in errors]
