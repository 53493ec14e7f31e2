"""What is proposed for one language's tools."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Toolchain:
    gates: list[str] = field(default_factory=list)
    setup: list[str] = field(default_factory=list)
    setup_inputs: list[str] = field(default_factory=list)
    """Empty where setup builds from the source, and so has to run every time."""
    regenerate: dict[str, str] = field(default_factory=dict)
