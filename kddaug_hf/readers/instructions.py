"""Telling a stock instruction, such as "Answer with one word.", from text that says something about the picture."""

import re
from functools import lru_cache

# A sentence is a stock instruction if it speaks of the answer, and has no word but those that can say how to give one.
# "Answer in metres." has another word, so it stays with its question.
_ABOUT_THE_ANSWER = re.compile(
    r"\b(?:answers?|respon(?:d|ses?)|repl(?:y|ies)|options?|choices?|brief(?:ly)?|brevity|concise(?:ly)?|"
    r"succinct(?:ly)?|terse|yes\W+(?:or\W+)?no|keep it|(?:one|single) word|step by step|look at|based on)\b"
)
_STATES_AN_ANSWER = re.compile(r"\b(?:answer|response|reply) (?:is|was)\b(?! not)")
_WORDS = frozenset(
    """
    a above according accurate accurately after among an and answer answerable answering answers any appropriate are
    as at available b based be before below best boxed brevity brief briefly but by c can cannot carefully choice
    choices choose compact concise concisely content context correct correctly corresponding corresponds d describe
    direct directly do don e each either else end enough ensure exact exactly explain explanation explanations f false
    few final first following follows for form format four from g give given hint i if image images in information
    inquiries insufficient is it its just keep known let letter letters list listed look make may me mentioned most
    multiple must need needed no not nothing number of offer on one only option options or out output photo phrase
    phrases pick picture please point possible process provide provided put question questions quick reason reasoning
    replies reply required requiring respond response responses return right s say select selection sentence short
    shortly should simple simply single so step straight succinct succinctly t tag tags terse text than that the their
    then there these think thinking this three to true two unanswerable unknown use using very when which with within
    without word words write yes you your
    """.split()
)
_SENTENCE_END = re.compile(r"(?<=[.?!:])\s+|(?<=[.?!]['\"])\s+")


@lru_cache(maxsize=1024)
def is_instruction(sentence: str) -> bool:
    text = sentence.lower()
    if "?" in text or not _ABOUT_THE_ANSWER.search(text) or _STATES_AN_ANSWER.search(text):
        return False
    return _WORDS.issuperset(re.findall(r"[^\W_]+", text))


def without_instructions(line: str, keep_first: bool = False) -> str:
    """`line` less the sentences that are instructions, and the labels such as `Hint:` that stand before them."""
    sentences = _SENTENCE_END.split(line.strip())
    kept: list[str] = []
    is_changed = False
    for position, sentence in enumerate(sentences):
        if (keep_first and not position) or not is_instruction(sentence):
            kept.append(sentence)
            continue
        is_changed = True
        if kept and re.fullmatch(r"(hint|note|instructions?):", kept[-1], re.IGNORECASE):
            kept.pop()
    return " ".join(kept) if is_changed else line.strip()
