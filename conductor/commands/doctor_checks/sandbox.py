"""The check of the sandbox."""

from conductor.commands.doctor_checks.finding import Finding
from conductor.config.settings import Settings
from conductor.engine.sandbox_checks import unprotected_folders
from conductor.git.repository import Repo
from conductor_workers import sandbox
from conductor_workers.sandbox.confine import REMEDY


def check_sandbox(repo: Repo | None, settings: Settings) -> Finding:
    if settings.sandbox is False:
        remedy = "Take `sandbox = false` out of your settings to confine them."
        return Finding("sandbox", "warn", "off, so agents can write wherever you can", remedy)
    try:
        sandbox.check()
    except sandbox.SandboxUnavailable as error:
        return Finding("sandbox", "fail", str(error).removesuffix(REMEDY).strip(), REMEDY)
    unprotected = unprotected_folders(repo, settings) if repo else []
    if unprotected:
        remedy = "Keep them outside the temporary folder, the caches and `writable`."
        return Finding("sandbox", "warn", f"{sandbox.mechanism()}; {unprotected[0]}", remedy)
    covered = "every job and gate" if settings.sandbox else "agents, and every run that has one"
    return Finding("sandbox", "ok", f"{sandbox.mechanism()}, for {covered}")
