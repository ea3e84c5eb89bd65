from django import template

from shortlist.jobs import health

register = template.Library()
register.simple_tag(health.held_up_by)
