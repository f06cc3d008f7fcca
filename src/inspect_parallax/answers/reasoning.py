"""Taking a model's private reasoning out of its reply, and leaving a marker that is only talked about."""

import re
from bisect import bisect_left
from dataclasses import dataclass
from typing import NamedTuple


class Markers(NamedTuple):
    """The patterns with which a family of models opens and closes its reasoning."""

    opens: str
    closes: str
    everyday: bool = False
    """Ordinary text has these too, so they count only as a pair that starts the reply."""
    glued: bool = False
    """No ordinary text has these, so they count wherever they stand."""


def _element(name: str, everyday: bool = False) -> Markers:
    return Markers(rf"<{name}(?: [a-z_]+=[^<>\n]{{0,2000}})?>", rf"</{name} ?>", everyday)


_ASSISTANT = r"(?:<\|start\|>assistant\s?)?"
_FINAL_CHANNEL = rf"{_ASSISTANT}<\|channel\|>final(?: ?<\|constrain\|>\w{{1,20}})?<\|message\|>"

FAMILIES = {
    "DeepSeek, Qwen, GLM, Phi, OLMo, Hunyuan, Nemotron, Granite 3.3": _element("think(?:ing)?"),
    "Seed": _element("[a-z]{1,12}:think"),
    "EXAONE Deep, Marco-o1": _element("thoughts?"),
    "Reka": _element("reasoning"),
    "asked for by a prompt": _element("(?:reason|analysis|reflection|scratchpad|inner_monologue)", True),
    "Open WebUI": Markers(r'<details type="reasoning"[^<>\n]{0,200}>', "</details>", True),
    "Ollama's command line": Markers(r"Thinking\.\.\.\n", r"\.\.\.done thinking\.", True),
    "Mistral": Markers(r"\[(?:THINK(?:ING)?|THOUGHT)\]", r"\[/(?:THINK(?:ING)?|THOUGHT)\]"),
    "Kimi": Markers("◁think▷", "◁/think▷"),
    "Cohere": Markers(r"<\|START_THINKING\|>", r"<\|END_THINKING\|>"),
    "OpenThoughts, Sky-T1": Markers(r"<\|?(?:begin|start)_of_thought\|?>", r"<\|?end_of_thought\|?>"),
    "Apertus": Markers(r"<\|inner_prefix\|>", r"<\|inner_suffix\|>"),
    "Gemma 4": Markers(r"<\|channel>thought", r"<channel\|>"),
    "MedGemma": Markers("<unused94>(?:thought)?", "<unused95>"),
    "Solar": Markers(
        r"<\|think(?:ing)?\|>", r"<\|/think(?:ing)?\|>|(?:<\|end\|><\|begin\|>assistant)?<\|content\|>"
    ),
    "Apriel": Markers("Here are my reasoning steps:", r"\[BEGIN FINAL RESPONSE\]"),
    "Granite 3.2": Markers("Here(?: is|'s) my thought process:", "Here(?: is|'s) my response:", True),
    "Harmony (gpt-oss)": Markers(
        rf"{_ASSISTANT}<\|channel\|>analysis<\|message\|>",
        rf"(?:<\|end\|>\s{{0,4}})?(?:{_FINAL_CHANNEL}|{_ASSISTANT}<\|channel\|>commentary)"
        r"|<\|end\|>(?!\s{0,4}<\|(?:start|channel))(?=\s*\S)",
        glued=True,
    ),
    "Harmony without its special tokens": Markers(
        r"(?-i:\A\s{0,9}analysis(?=[A-Z]|(?s:.*)assistantfinal)|assistantanalysis)",
        "(?-i:assistant(?:final|commentary))",
        glued=True,
    ),
}

# What some families put around the reply itself. The plain elements count only after reasoning.
_REPLY_OPENS = re.compile(
    rf"{_FINAL_CHANNEL}|<\|(?:begin_of_solution|START_RESPONSE|START_TEXT)\|>|final(?=[A-Z])"
)
_REPLY_ELEMENT = re.compile(r"<(response|answer|output|solution)>(.*?)(?:</\1>)?", re.IGNORECASE | re.DOTALL)
_END_TOKENS = re.compile(
    r"(?:<[|｜](?!end_of_box)(?:end|eo[tm]|im_end|return|assistant_end)[\w▁]*[|｜]>|</s>|<eos>|<end_of_turn>"
    r"|<turn\|>|<seed:eos>|\[\|endofturn\|\]|\[END FINAL RESPONSE\]|\s)+\Z",
    re.IGNORECASE,
)
_TAIL = 100

_PATTERNS = [
    (family, opens, re.compile(pattern, re.IGNORECASE))
    for family in FAMILIES.values()
    for opens, pattern in ((True, family.opens), (False, family.closes))
]
_FENCE = re.compile(r"^[ \t]{0,8}```", re.MULTILINE)
_QUOTES = {"`": "`", '"': '"', "'": "'", "“": "”", "‘": "’", "(": ")", "«": "»", "「": "」", "*": "*"}
_NAMED_AFTER = re.compile(
    r"(?: |-)(?:tags?|tokens?|markers?|blocks?|elements?|sections?|is|are|and|or|means|marks|opens|closes"
    r"|starts|ends)\b(?![.!]?\Z)| ?(?:标签|标记|タグ)|-Tags?\b"
)
_NAMED_BEFORE = re.compile(
    r"\b(?:[Tt]he|an?|with|is|tags?|token|marker|and|or|nor|like|as|to|of|in|by|no|closing|opening|literal"
    r"|string|before|after|us(?:e|es|ing)|writes?|prints?|types?|says?|emits?|see|contains?):? \Z"
)


@dataclass(frozen=True)
class Split:
    text: str
    reasoning: str
    unfinished: bool
    """The reply ends inside its reasoning."""
    marked: bool
    """There were markers, even if nothing stood between them."""


class _Marker(NamedTuple):
    start: int
    end: int
    family: Markers
    opens: bool


def split_reasoning(text: str, finished: bool = True) -> Split:
    text = text.lstrip("\ufeff")
    spans = _Scan(text, finished).spans()
    edges = [0, *(edge for start, _, _, end in spans for edge in (start, end)), len(text)]
    shown = "".join(text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))
    thoughts = (text[start:end].strip() for _, start, end, _ in spans)
    unfinished = bool(spans) and spans[-1][2] == len(text)
    return Split(_unwrapped(shown, bool(spans)), "\n\n".join(filter(None, thoughts)), unfinished, bool(spans))


def _unwrapped(text: str, after_reasoning: bool) -> str:
    text = text.strip()
    text = text[:-_TAIL] + _END_TOKENS.sub("", text[-_TAIL:])
    if opening := _REPLY_OPENS.match(text):
        text = text[opening.end() :]
    if (
        after_reasoning
        and (element := _REPLY_ELEMENT.fullmatch(text))
        and f"</{element[1]}>" not in element[2]
    ):
        text = element[2]
    return text.strip()


class _Scan:
    """One pass over the markers of a reply."""

    def __init__(self, text: str, finished: bool) -> None:
        self.text, self.finished = text, finished
        self.markers = sorted(
            _Marker(*match.span(), family, opens)
            for family, opens, pattern in _PATTERNS
            for match in pattern.finditer(text)
        )
        self.fences = [match.start() for match in _FENCE.finditer(text)] if self.markers else []
        # By family, whether it opens, and whether to leave out those that are only talked about.
        self.index: dict[tuple[Markers, bool, bool], list[_Marker]] = {}
        for marker in self.markers:
            for in_use in {False, not self._is_mention(marker)}:
                self.index.setdefault((marker.family, marker.opens, in_use), []).append(marker)

    def spans(self) -> list[tuple[int, int, int, int]]:
        """Each block's start, the start and end of what it holds, and its end."""
        spans: list[tuple[int, int, int, int]] = []
        done, seen, leading = 0, 0, True
        named: set[Markers] = set()
        for marker in self.markers:
            if marker.start < done:
                continue
            leading = leading and not self.text[seen : marker.start].strip()
            span = None
            if marker.opens:
                span = self._leading_block(marker) if leading else self._later_block(marker, done)
                named.add(marker.family)
            elif not spans and self._ends_what_a_template_opened(marker, marker.family in named):
                span = (0, 0, marker.start, marker.end)
            if span:
                spans.append(span)
                done = span[-1]
            leading, seen = span is not None and (leading or span[0] == 0), done
        return spans

    def _next(self, after: _Marker, opens: bool, in_use: bool = True) -> _Marker | None:
        found = self.index.get((after.family, opens, in_use), [])
        position = bisect_left(found, after.end, key=lambda marker: marker.start)
        return found[position] if position < len(found) else None

    def _block(self, opener: _Marker, closer: _Marker | None) -> tuple[int, int, int, int]:
        if closer is None:
            return opener.start, opener.end, len(self.text), len(self.text)
        inner, outer = self._next(opener, opens=True), self._next(closer, opens=False)
        reopened = self._next(closer, opens=True)
        if inner and inner.start < closer.start and outer and not (reopened and reopened.start < outer.start):
            closer = outer
        return opener.start, opener.end, closer.start, closer.end

    def _leading_block(self, opener: _Marker) -> tuple[int, int, int, int] | None:
        closer = self._next(opener, opens=False)
        if closer is None and self._is_mention(opener):
            return None
        # Reasoning that stops at a marker which it only quotes has not ended, but a finished reply's has.
        closer = closer or (self._next(opener, opens=False, in_use=False) if self.finished else None)
        is_phrase = opener.family.everyday or opener.family.opens[0].isalpha()
        return None if closer is None and is_phrase and self.finished else self._block(opener, closer)

    def _later_block(self, opener: _Marker, since: int) -> tuple[int, int, int, int] | None:
        if opener.family.everyday or self._is_mention(opener) or self._in_code(opener, since):
            return None
        before = self.text[max(0, opener.start - 2) : opener.start]
        closer = self._next(opener, opens=False)
        if opener.family.glued or (before.endswith("\n") and not self.finished):
            return self._block(opener, closer)
        # In mid-sentence it is part of what is said, and when indented it is part of a document.
        is_text = before[-1] in " \t" and (before[0].islower() or before[0] in " \t\n,:")
        return None if closer is None or is_text else self._block(opener, closer)

    def _ends_what_a_template_opened(self, closer: _Marker, opener_was_named: bool) -> bool:
        # Phi ends every turn with Harmony's bare end token.
        if self.text[closer.start : closer.end] == "<|end|>":
            return False
        if closer.family.everyday or self._is_mention(closer) or self._in_code(closer, 0):
            return False
        return not opener_was_named or self.text[closer.start - 1] == "\n"

    def _in_code(self, marker: _Marker, since: int) -> bool:
        before = bisect_left(self.fences, marker.start)
        is_open = (before - bisect_left(self.fences, since)) % 2 == 1
        return is_open and (len(self.fences) - before) % 2 == 1

    def _is_mention(self, marker: _Marker) -> bool:
        before = self.text[max(0, marker.start - 12) : marker.start]
        after = self.text[marker.end : marker.end + 12]
        if after and _QUOTES.get(before[-1:]) == after[0] and not after.startswith("```"):
            # "**Done.**</think>**B**" has marks on both sides too, but no space before the first.
            return not before.rstrip(before[-1])[-1:].strip(" \n(:/") or not before.isascii()
        if marker.family.glued or marker.family.everyday:
            return False
        if _NAMED_AFTER.match(after) or _NAMED_BEFORE.search(before):
            return True
        in_sentence = re.search(r"[\w,] \Z", before) and re.match(r" [a-z]+ |\Z", after)
        return bool(in_sentence or (before.endswith(" ") and re.match(r"[.,;:!?)]", after)))
