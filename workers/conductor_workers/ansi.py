"""Output that was meant for a terminal."""

import re


def strip_ansi(text: str) -> str:
    return re.sub(r"\x1b\[[\d;?]*[A-Za-z]", "", text)
