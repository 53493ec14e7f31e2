"""`doctor`: is everything in place?"""

import typer

from conductor.cli.app import Json, command, say, say_json


@command("Set up", "doctor")
def doctor(json: Json = False) -> None:
    """Check git, the settings, the agent CLIs with their models and logins, and the OpenCode pack."""
    from dataclasses import asdict

    from conductor.commands.doctor_checks import examine

    findings = []
    for finding in examine():
        findings.append(finding)
        if not json:
            text = f"{finding.status:5} {finding.check}: {finding.message}\n{finding.remedy}"
            say(text.strip().replace("\n", "\n      "))
    ok = all(finding.status != "fail" for finding in findings)
    if json:
        say_json({"ok": ok, "findings": [asdict(finding) for finding in findings]})
    raise typer.Exit(0 if ok else 1)
