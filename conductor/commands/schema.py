"""`conductor schema`."""

from conductor.plan import schema
from conductor.views.terminal import say_json


def main(subject: str) -> int:
    if subject == "settings":
        say_json(schema.of_settings())
    else:
        say_json(schema.of_plan())
    return 0
