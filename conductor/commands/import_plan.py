"""`conductor import`."""

import json
from pathlib import Path

from conductor.errors import ConductorError
from conductor.plan.read import read
from conductor.text import plural
from conductor.views.terminal import say, say_json


def main(file: str, tag: str | None, output: Path | None) -> int:
    plan = read(file, tag)
    if output is None or output == Path("-"):
        say_json(plan.as_data())
        return 0
    try:
        if file != "-" and output.exists() and output.samefile(file):
            hint = "Give --output another name."
            raise ConductorError(f"{output} is the file being imported", hint)
        text = json.dumps(plan.as_data(), indent=2, ensure_ascii=False)
        output.write_text(text + "\n", encoding="utf-8")
    except OSError as error:
        raise ConductorError(f"cannot write {output}: {error.strerror}") from None
    say(f"Wrote {plural(len(plan.workstreams), 'workstream')} to {output}")
    return 0
