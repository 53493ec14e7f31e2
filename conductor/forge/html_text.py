"""The text that a browser shows of some HTML, written as Markdown. It is pure.

Only what is known to show is written, so no comment or attribute gets through. Python's own parser
is not used, as it ends a comment sooner than a browser does.
"""

import html
import re
from dataclasses import dataclass, field

from conductor.text import in_code_fence

_DEEPEST = 100
_MARKUP = re.compile(
    r"""<!--(?:-?>|.*?(?:--!?>|\Z))
      | <(?P<raw>script|style|title|iframe|noembed|noframes|noscript)[\s/>].*?
        (?:</(?P=raw)[\s/]*>|\Z)
      | <(?P<slash>/?)(?P<name>[a-z][^\s/>]*)
        (?P<attributes>(?:=\s*"[^"]*"?|=\s*'[^']*'?|[^>])*+)>?
      | <[!?/][^>]*>?""",
    re.ASCII | re.DOTALL | re.IGNORECASE | re.VERBOSE,
)
_ATTRIBUTE = re.compile(r"""([^\s/=]+)(?:\s*=\s*(?:"([^"]*)"|'([^']*)'|(\S*)))?""", re.ASCII)
_HIDING_STYLE = re.compile(r"color|display|visibility|opacity|size", re.IGNORECASE)
_ADDRESS = re.compile(r"[!-'*-;=?-~]+")
_LANGUAGE = re.compile(r"language-([\w+#.-]{1,15})")

_EMPTY = {
    "area",
    "base",
    "br",
    "col",
    "embed",
    "hr",
    "img",
    "input",
    "link",
    "meta",
    "source",
    "wbr",
}
_UNSHOWN = {"math", "object", "rp", "svg", "video"}
"""Hosts take the tags of most others out, and show what was between them."""
_PARAGRAPHS = {"p", "div", "details", "summary", "dl", "dt", "dd", "ul", "ol", "table", "figure"}
_HEADINGS = {f"h{level}": "#" * level for level in range(1, 7)}


@dataclass
class _Element:
    name: str
    attributes: dict[str, str] = field(default_factory=dict)
    children: "list[_Element | str]" = field(default_factory=list)

    @property
    def is_hidden(self) -> bool:
        if self.name in _UNSHOWN or "hidden" in self.attributes:
            return True
        return _HIDING_STYLE.search(self.attributes.get("style", "")) is not None


def text_of(source: str, has_addresses: bool) -> str:
    """`has_addresses` keeps those of links and images, except in a quotation."""
    return _inside(_parse(source), has_addresses).strip()


def _parse(source: str) -> _Element:
    path = [_Element("")]
    position = 0
    for found in _MARKUP.finditer(source):
        path[-1].children.append(html.unescape(source[position : found.start()]))
        position = found.end()
        name = (found["name"] or "").lower()
        if found["raw"]:
            # Some hosts show it, so its writer may think that it was read.
            path[-1].children.append(f"[left out: <{found['raw'].lower()}> and what it holds]")
        elif name and found["slash"]:
            _close(path, name)
        elif name:
            element = _Element(name, _attributes(found["attributes"]))
            path[-1].children.append(element)
            if name not in _EMPTY:
                path.append(element)
        if len(path) > _DEEPEST:
            # Nobody writes this by hand, and what follows cannot be judged.
            path[0].children.append("[left out: the rest, which is nested too deeply]")
            return path[0]
    path[-1].children.append(html.unescape(source[position:]))
    return path[0]


def _close(path: list[_Element], name: str) -> None:
    """A hidden element ends only with its own tag, since a browser may carry it on."""
    for depth in range(len(path) - 1, 0, -1):
        if path[depth].name == name:
            del path[depth:]
            return
        if path[depth].is_hidden:
            return


def _attributes(text: str) -> dict[str, str]:
    attributes: dict[str, str] = {}
    for name, *values in _ATTRIBUTE.findall(text):
        attributes.setdefault(name.lower(), html.unescape("".join(values)))
    return attributes


def _inside(element: _Element, has_addresses: bool) -> str:
    """Each paragraph brings blank lines of its own, of which one is kept."""
    parts: list[str] = []
    line_ends = 0
    for child in element.children:
        text = child if isinstance(child, str) else _written(child, has_addresses)
        words = text.strip("\n")
        line_ends = max(line_ends, len(text) - len(text.lstrip("\n")))
        if words:
            parts += ["\n" * min(line_ends, 2), words]
            line_ends = len(text) - len(text.rstrip("\n"))
    return "".join(parts) + "\n" * min(line_ends, 2)


def _written(element: _Element, has_addresses: bool) -> str:
    if element.is_hidden:
        return ""
    match element.name:
        case "br":
            return "\n"
        case "hr":
            return "\n\n---\n\n"
        case "img":
            return _link("an image", element.attributes.get("src"), has_addresses) or "[an image]"
        case "pre":
            code = _characters(element).removesuffix("\n")
            return f"\n\n{in_code_fence(code, _language_of(element))}\n\n"
        case "code":
            return _code_span(_characters(element))
        case "blockquote":
            # The words may be a stranger's.
            lines = _inside(element, has_addresses=False).strip().split("\n")
            return "\n\n" + "\n".join(f"> {line}".rstrip() for line in lines) + "\n\n"
        case "ol":
            _number_items(element)
    return _marked(element, _inside(element, has_addresses), has_addresses)


def _marked(element: _Element, text: str, has_addresses: bool) -> str:
    name = element.name
    if name == "a":
        return _link(text, element.attributes.get("href"), has_addresses) or text
    if name == "li":
        number = element.attributes.get("value", "")
        mark = f"{number}. " if re.fullmatch(r"[0-9]{1,9}", number) else "- "
        return "\n" + mark + text.strip().replace("\n", "\n" + " " * len(mark)) + "\n"
    if name in ("td", "th"):
        return f" {text.strip()} |"
    if name == "tr":
        return "\n|" + text.replace("\n", "") + "\n"
    if name in ("del", "s", "strike"):
        return f"~~{text}~~"
    if name in _HEADINGS:
        return f"\n\n{_HEADINGS[name]} {text.strip()}\n\n"
    if name in _PARAGRAPHS:
        return f"\n\n{text}\n\n"
    return text


def _link(text: str, address: str | None, has_addresses: bool) -> str | None:
    """None if the text is all that there is to write."""
    if not has_addresses or not text.strip() or address == text:
        return None
    if address is None or not _ADDRESS.fullmatch(address):
        return None
    return f"[{text}]({address})"


def _number_items(ordered_list: _Element) -> None:
    start = ordered_list.attributes.get("start", "")
    number = int(start) if re.fullmatch(r"[0-9]{1,9}", start) else 1
    for child in ordered_list.children:
        if isinstance(child, _Element) and child.name == "li":
            child.attributes["value"] = str(number)
            number += 1


def _characters(element: _Element) -> str:
    if element.is_hidden:
        return ""
    return "".join(
        each if isinstance(each, str) else _characters(each) for each in element.children
    )


def _language_of(block: _Element) -> str:
    for child in block.children:
        if isinstance(child, _Element):
            found = _LANGUAGE.fullmatch(child.attributes.get("class", ""))
            return found[1] if found else ""
    return ""


def _code_span(code: str) -> str:
    longest_run = max(map(len, re.findall(r"`+", code)), default=0)
    ticks = "`" * (longest_run + 1)
    space = " " if longest_run else ""
    return f"{ticks}{space}{code}{space}{ticks}"
