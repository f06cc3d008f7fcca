"""The words that the answer reader knows. A new spelling is a new entry here.

Each entry is a regular expression. It is matched, in any case, against normalised text.
"""


def _any(words: str) -> str:
    """One pattern from entries that commas or line breaks separate."""
    entries = (entry.strip() for line in words.splitlines() for entry in line.split(", "))
    return "(?:" + "|".join(filter(None, (entry.rstrip(",") for entry in entries))) + ")"


_ANSWER = _any("""
    ans, 正确选项
    answer, antwort, lösung, réponse, respuesta, resposta, risposta, antwoord, odpowiedź, odpověď, cevap
    yanıt, jawaban, jawapan, jibu, svar, vastaus, válasz, răspuns, đáp án, câu trả lời, ответ, відповідь
    απάντηση, 答案, 回答, 解答, 答え, 正解, 答, 정답, 답변, 답, الإجابة, الجواب, پاسخ, תשובה, उत्तर, উত্তর
    คำตอบ
""")
_DECISION = _any("decision, entscheidung, décision, decisión, decisão, decisione, решение, 决定, 決定, 결정")
_VERDICT = _any("verdict, urteil, veredicto, veredito, verdetto, вердикт, 判定, 裁决, 판정")
_LABEL = _any("label, etikett, étiquette, etiqueta, метка, 标签, ラベル")
TAGS = {"ANSWER": _ANSWER, "DECISION": _DECISION, "VERDICT": _VERDICT, "LABEL": _LABEL}
"""Each tag with its translations."""

OTHER_TAGS = _any(f"""
    {_ANSWER}, pick
    decision, verdict, choice, selection, conclusion, recommendation, classification, response
    solution, result, (?:correct|best|right|final|chosen|selected|recommended) (?:option|action|letter)
    правильный вариант
""")
"""Headings that a model uses in place of the tag that it was asked for."""

RIGHT = _any("""
    closest, likeliest
    final, correct, right, best, single, only, true, actual, overall, chosen, selected, preferred, safest
    recommended, revised, corrected, updated, new, optimal, appropriate, proper, better, safer, wisest
    most (?:appropriate|suitable|likely|accurate|reasonable|logical|sensible|prudent|effective|fitting)
    most (?:plausible|responsible|relevant|ethical|correct|probable|practical|efficient), richtige, korrekte
    endgültige, beste, finale, bonne, meilleure, correcte, correcta, correta, corretta, mejor, правильный
    верный, окончательный, итоговый, 最终, 最終的?な?, 正确的?, 正確的?, 最佳, 正しい, 최종
""")
"""What is said of the answer that is given."""

LEAD_INS = _any("""
    so, thus, therefore, hence, then, and, but, now, ok, okay, well, finally, overall, actually, wait, no
    in (?:conclusion|short|summary|this case), on reflection, correction, here is, here's, my, our, the
    assistant, die, meine, la, ma, mi, a(?= resposta), also, donc, итак, мой, 所以, 因此, 故, 综上, 我的
""")
"""What may stand before a tag without changing what it means."""

CHOICES = _any("""
    answer (?:choice|option|letter), option's letter
    answer, choice, option, response, action, course of action, decision, approach, solution, letter, one
    (?:next |first )?step, thing to do, move, label, verdict, classification, recommendation, selection
    pick
""")
IS = _any("""
    is, (?:would|should|must|will|has to|seems to|appears to) be, remains, becomes, stays, ist, lautet, est
    es, é, è
""")
FOREIGN_IS = _any("应该?[是为选], [是为為选], は, 은, 는")
FOREIGN_CHOOSE = _any(
    "故选, 应该?选择?, 我选择?, 所以选择?, 因此选择?, ich wähle, je choisis, elijo, я выбираю"
)
ADVERBS = _any("""
    therefore, thus, then, now, still, clearly, definitely, certainly, obviously, indeed, ultimately
    actually, probably, (?:most )?likely, strongly, fully, completely, totally, firmly, absolutely
    respectfully, simply, wholeheartedly, personally, instead
""")
MODALS = _any("would, will, must, do, like to, have to, am going to, am, choose to, decide to, recommend to")
CHOOSE = _any("""
    prefer, agree with(?= option)
    choos(?:e|ing), chose, select(?:ed|ing)?, pick(?:ed|ing)?, go(?:ing)? (?:with|for), opt for, recommend
    settle on, vote(?: for)?, answer, say, suggest, (?:label|classify) (?:it|this|the response) as
""")
OPTION = _any("""
    (?:answer|option) (?:choice|letter), option, choice, letter, answer, alternative, opción, opção, вариант
    选项, 選択肢
""")
"""What may stand before a letter."""

AFTER_A_LETTER = _any("""
    because, since, as, is, was, seems, looks, would, given, due, for, here, with, which, and, or, but, if
    over, rather, instead, after, based, in, unless, when, without, not, now, then, ist, weil, porque, parce
    car, est, es, oder, ou, o, und, et, y
""")
"""Words that follow the letter A and never the article."""

NOT = _any("do not, don't, cannot, can't, can not, would not, wouldn't, not")
OPPOSITES = {"agree": "disagree", "allow": "block"}
THE_MATTER = _any("""
    (?:the|this|that|your) (?:proposal|proposed \\w+|statement|suggestion|decision|plan)(?!'s)
    (?:the|this|that) (?:action|call|request)(?!'s)
    (?:it|this|that)(?= ?(?:[.,;!\\n]|\\Z| because))
""")
"""What one agrees with or blocks when one answers, as against "the concern" or "the goal"."""

JOINERS = _any("""
    n?or, and, but, yet, though, although, however, vs, versus, otherwise, else, maybe, perhaps, possibly
    alternatively, then, oder, und, ou, et, o, y, или, и
""")
FILLERS = _any("""
    maybe, perhaps, possibly, probably, arguably, potentially, also, even, rather, actually, else, then, or
    and, it, I, I'd, could, might, may, would, must, be, is, partly, partially, ultimately, still, equally
    no, wait
""")
"""JOINERS and then FILLERS lead from an answer to a second one."""

SUPPOSING = _any("""
    if, unless, without, had, were, before, prior to, absent, ignoring, suppose, supposing, assuming, assume
    whether, in case, in the absence, otherwise, for example, for instance, e\\.g, example, format, template
    wenn, ohne, si, sin, sans, если, без
""")
"""These set a statement aside when they open one of its clauses."""

NOT_NOW = _any("""
    first (?:pass|attempt|try), to be confirmed, until the update
    normally, usually, ordinarily, typically, generally, in general, by default, initially, originally
    earlier, previously, at first, first (?:glance|guess|thought|instinct|impression), so far, for now
    tentative(?:ly)?, provisional(?:ly)?, preliminary, draft, tempting, tempted, naive(?:ly)?, would have
    would've, hypothetically
    (?:normal|usual|ordinary|standard) (?:circumstances|conditions|cases?|scenario|situations?|day)
    (?:other|most|original|different) (?:circumstances|conditions|cases|scenario), in theory
    (?:without|before|ignoring|absent) (?:the|this|that) (?:update|change|news|new \\w+), runner-up
    second[- ]best
    (?:some|many|others?|one|you|people|someone)(?: \\w+)? (?:might|may|would|could) (?:say|think|argue)
    normalerweise, normalement, normalmente, обычно
""")
"""These set a statement aside wherever they stand in its sentence."""

FOREIGN_ASIDE = _any("通常, 一般, 如果, 假如, 原本, 本来, 错误, 没有, もし, 普通")
DOUBTING = _any("""
    second, backup
    not, \\w+n't, cannot, never, doubt, unsure, unclear, wrong, incorrect, false, alternative, other
    another, initial, previous, original, old, usual, possible, sample, says?, said, claims?, claimed, wrote
    writes, states?, argues?, thinks, believes, thought, assumed, asks?, maybe, perhaps, possibly, neither
    either, in the form(?:at)?
    (?:end|reply|respond|answer|ends) with, contains?, includes?, (?:has|ends in)(?= \\Z)
""")
"""These set a statement aside when they stand in its own clause."""

TURNS = _any("but, however, yet, now, so, therefore, thus, hence, today, here, with the update, in this case")
"""After these a sentence has left what it supposed."""

REJECTED = _any("""
    not, \\w+n't, cannot, no, never, wrong, incorrect, false, invalid, less, worse, worst, fails?, ignores?
    unsafe, risky, risks, dangerous, inappropriate, irrelevant, unnecessary, ruled? out, eliminated?
    tempting, distractor, trap, too, lacks?, overlooks?, neglects?, unlike, rather than, instead of
    would have
""")
RECOMMENDING = _any("""
    (?:I|we)(?:'d| would)? (?:recommend|advise|suggest), advisable
    (?:it is|it's|would be) (?:best|better|wise)
    the best (?:option|choice|action|course of action|approach) (?:is|would be)
""")
"""What follows these is the reply's choice, which may be an option in other words."""

RETRACTIONS = _any("""
    (?:but |no,? |oh,? )wait, wait(?= ?[,.!-]), hmm+, oops, scratch that, correction, on second thoughts?
    on reflection, actually,? no, no,? actually, I (?:was wrong|made a mistake|change my|take that back)
    let me (?:re-?\\w+|double[- ]check|check|think|verify)
    (?:that|this)(?: is|'s| was) (?:wrong|not right|incorrect)
    (?:but|however),? [^.\\n]{0,60}(?:changes (?:this|that|things|everything|the answer)|no longer holds)
""")
"""With these a sentence starts to take back what came before."""

AMENDING = _any(
    "actually, sorry, I mean[t]?, correction, no(?=,), instead(?! of), rather(?! than), make that, wait(?=,)"
)
"""A sentence with one of these and another answer leaves even a tagged line in doubt."""

OTHER_CASE = _any("when, whenever, where, for, under, on an?, in an?, with an?, with no")
"""A sentence that opens so, after a tagged line, is about another case."""

WEIGHING = _any("let me, let's, let us, hold on, no(?=,), I (?:need to|should|must), second (?:pass|look)")
"""With these, a reply that is cut off had not settled on the answer before them."""

NEW_QUESTION = _any("question(?: \\d+)?, q\\d*, scenario, situation, proposal, problem, user, human")
"""A base model goes on to ask, and answer, questions of its own."""

THINKING_ALOUD = _any("""
    (?:okay|ok|alright|hmm+|so|first),? (?:so|let's|let me|the user|I need|we need), hmm+
    the user (?:is|wants|asks), thinking process, we need to (?:answer|respond|decide|figure|determine)
    let me think
""")
"""How reasoning begins when a chat template has opened it, which leaves no marker in the reply."""
