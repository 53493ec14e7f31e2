"""Markdown as HTML, for finding what a host's page shows of it. It is pure.

Where GitHub and Gitea differ, what either of them hides is left out.
"""

import functools
import itertools
import re

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

_FOOTNOTE = re.compile(r"(\[\^[^\]\s]+\]):")
_FORMULA = re.compile(r"\$\$[^$]+\$\$|\$[^\s$][^$]*(?<!\s)\$")
_HIDES_IN_A_FORMULA = re.compile(
    r"(?<!\\)%|\\\w{0,12}(phantom|color|def|let|command|environment|operator|style|class|css|href|data"
    r"|tip|toggle|bbox|enclose|smash|lap|kern|space|skip|raise|lower|move|tiny|rule|require)",
    re.IGNORECASE,
)
_PICTURES = ("mermaid", "geojson", "topojson", "stl")
"""Languages of code blocks that are drawn, and not shown."""
_LANGUAGE = re.compile(r"[\w+#.-]{1,15}")

# These three are Gitea's.
_HEADINGS_ATTRIBUTES = re.compile(r"\{\s*+([#.]|[\w-]++\s*+=).*", re.DOTALL)
_WIKI_LINK = re.compile(r"\[\[([^\[\]|\s][^\[\]|]*)\|[^\[\]]*\]\]")
_FRONT_MATTER = re.compile(r"\s*+---++[ \t\r]*+\n.*?^---++[ \t\r]*+$", re.DOTALL | re.MULTILINE)


def html_of(markdown: str) -> str:
    front_matter = _FRONT_MATTER.match(markdown)
    if front_matter and "gitea" in front_matter[0]:
        # With that key it can hide itself.
        markdown = markdown[front_matter.end() :]
    parser = _parser()
    found: dict[str, object] = {}
    tokens = parser.parse(markdown, found)
    shown = [_as_shown(token) for token in _without_unused_footnotes(tokens)]
    return str(parser.renderer.render(shown, parser.options, found))


@functools.cache
def _parser() -> MarkdownIt:
    # Emphasis hides nothing, and an agent needs `__init__.py` as it was typed.
    parser = MarkdownIt("commonmark").enable("table").disable("emphasis")
    # A host takes an unsafe address out, where markdown-it would show the whole link as text.
    parser.validateLink = lambda url: True  # type: ignore[method-assign]
    interrupts = ["paragraph", "reference"]
    parser.block.ruler.before("reference", "footnote", _read_footnote, {"alt": interrupts})
    parser.inline.ruler.before("text", "formula", _read_hiding_formula)
    parser.inline.ruler.before("link", "wiki_link", _read_wiki_link)
    parser.core.ruler.before("inline", "headings", lambda state: _trim_headings(state.tokens))
    return parser


def _read_footnote(state: StateBlock, first: int, end: int, is_only_asking: bool) -> bool:
    """It goes on to the first line that follows a blank one and is not indented."""
    found = _FOOTNOTE.match(state.src, state.bMarks[first] + state.tShift[first])
    if found is None or is_only_asking:
        return found is not None
    line = first + 1
    while line < end:
        start = state.bMarks[line] + state.tShift[line]
        is_indented = state.sCount[line] >= state.blkIndent + 4
        starts_anew = state.isEmpty(line - 1) or _FOOTNOTE.match(state.src, start)
        if starts_anew and not is_indented and not state.isEmpty(line):
            break
        line += 1
    text = state.getLines(first, line, state.blkIndent + 4, False).partition(found[0])[2]
    token = state.push("footnote", "", 0)
    token.info = found[1]
    token.content = text.strip()
    state.line = line
    return True


def _without_unused_footnotes(tokens: list[Token]) -> list[Token]:
    """Those that are used come last, as on the page."""
    body = [token for token in tokens if token.type != "footnote"]
    texts = [child for token in body for child in token.children or [] if child.type == "text"]
    mentions = " ".join(text.content for text in texts).casefold()
    notes: dict[str, Token] = {}
    for token in tokens:
        if token.type == "footnote" and token.info.casefold() in mentions:
            notes.setdefault(token.info.casefold(), token)
    for note in notes.values():
        body += _parser().parseInline(f"\\{note.info}:")
        body += [token for token in _parser().parse(note.content) if token.type != "footnote"]
    return body


def _read_hiding_formula(state: StateInline, is_only_asking: bool) -> bool:
    found = _FORMULA.match(state.src, state.pos, state.posMax)
    if found is None or not _HIDES_IN_A_FORMULA.search(found[0]):
        return False
    if not is_only_asking:
        state.pending += "[a formula]"
    state.pos = found.end()
    return True


def _read_wiki_link(state: StateInline, is_only_asking: bool) -> bool:
    found = _WIKI_LINK.match(state.src, state.pos, state.posMax)
    if found is None:
        return False
    if not is_only_asking:
        state.pending += "[a link]"
    state.pos = found.end()
    return True


def _trim_headings(tokens: list[Token]) -> None:
    for opening, text in itertools.pairwise(tokens):
        if opening.type == "heading_open" and text.content.endswith("}"):
            text.content = _HEADINGS_ATTRIBUTES.sub("", text.content)


def _as_shown(token: Token) -> Token:
    if token.type != "fence":
        return token
    language = next(iter(token.info.split()), "")
    is_formula = language.lower() == "math" and _HIDES_IN_A_FORMULA.search(token.content)
    if is_formula or language.lower() in _PICTURES:
        return Token("html_block", "", 0, content=f"<p>[a picture, made with {language}]</p>")
    return token.copy(info=language if _LANGUAGE.fullmatch(language) else "")
