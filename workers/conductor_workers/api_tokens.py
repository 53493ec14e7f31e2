"""Recognising the API tokens whose issuers give them a form of their own."""

import re

SHORTEST_TOKEN = 20

_FORMS = (
    r"gh[pousr]_[A-Za-z\d]{36,}",  # GitHub
    r"github_pat_\w{82}",
    r"glpat-[\w-]{20,}",  # GitLab
    r"sk-ant-[\w-]{80,}",  # Anthropic
    r"sk-[\w-]{20,200}T3BlbkFJ[\w-]{20,}",  # OpenAI
    r"sk-or-v1-[\da-f]{64}",  # OpenRouter
    r"hf_[A-Za-z]{34}\b",  # Hugging Face
    r"AKIA[A-Z2-7]{16}\b",  # AWS
    r"xox[bp]-\d{10,}-[\w-]{20,}",  # Slack
    r"[sr]k_live_[A-Za-z\d]{24,}",  # Stripe
    r"npm_[A-Za-z\d]{36}\b",
    r"pypi-AgE[\w-]{50,}",
)
_TOKEN = f"(?a){'|'.join(_FORMS)}"
# JSON and source files spell a newline `\n`, which is no part of a word.
_END_OF_A_WORD = r"(?a)(?<!\\)\w\Z"
_WORD_CHARACTERS_AS_W = re.sub(rb"[\w-]", b"w", bytes(range(256)))
# What docs and tests show in a token's place.
_PLACEHOLDER = r"(?i)example|placeholder|your|token|replace|abcdef|123456|(.)\1{7}"


def found_in(text: str) -> set[str]:
    tokens = set()
    for match in re.finditer(_TOKEN, text):
        before = text[max(match.start() - 2, 0) : match.start()]
        if not re.search(_END_OF_A_WORD, before) and not re.search(_PLACEHOLDER, match[0]):
            tokens.add(match[0])
    return tokens


def found_in_file(content: bytes) -> set[bytes]:
    # Most of a binary file has no word that is long enough, and this is much faster to find out.
    if b"w" * SHORTEST_TOKEN not in content.translate(_WORD_CHARACTERS_AS_W):
        return set()
    return {token.encode() for token in found_in(content.decode("latin-1"))}
