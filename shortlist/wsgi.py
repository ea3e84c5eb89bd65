import os
from importlib import import_module

from django.core.wsgi import get_wsgi_application

from shortlist.imports import kept_for_life

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "shortlist.settings")
with kept_for_life():
    application = get_wsgi_application()
    import_module("shortlist.urls")
