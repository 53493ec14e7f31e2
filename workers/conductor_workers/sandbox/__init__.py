"""A write sandbox from the operating system. Reading and the network stay open."""

from conductor_workers.sandbox.confine import Sandbox, SandboxUnavailable, check, mechanism

__all__ = ["Sandbox", "SandboxUnavailable", "check", "mechanism"]
