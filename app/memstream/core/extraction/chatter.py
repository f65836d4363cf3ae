"""Recognises words that only keep a conversation going."""

import re

_FILLER = re.compile(
    r"""hi|hello|hey|hiya|yo|there|good|morning|afternoon|evening|night|bye|goodbye|see|you|later|soon
    |thanks?|thx|ta|cheers|ok|okay|k
    |h+m+|u+[hm]+|a+h+|o+h+|oops|wow|cool|nice|great|awesome|perfect|lol|lmao
    |(?:ha|he)+h?|brb|please|sorry|welcome|so|much|very|a|lot|that|that's|it|is|was|sounds?|makes|sense|got
    |i|am|fine|well|too|and
    |maybe|perhaps|dunno|whatever|never|mind|interesting|alright|go|on|continue|again|all|for|now|the|help""",
    re.VERBOSE,
)
_HEDGE = re.compile(
    r"\W*(?:(?:h+m+|well|ok|oh)\W+)*(?:maybe|perhaps|possibly|not sure|we will see|dunno"
    r"|i (?:might|may|do not know|am not sure|will think|will consider))\b",
    re.IGNORECASE,
)
# About the conversation, the task in hand or the passing moment.
_PASSING = re.compile(
    r"""(?:i|we)[ ](?:(?:really|just|also|still|totally|do|completely|only|already|honestly)[ ])*(?:
        (?:see|can[ ](?:see|imagine|tell|understand)|thought|heard|read[ ]that|was[ ](?:just[ ])?about[ ]to
          |agree|disagree|understand|know|guess|bet|mean|meant|forgot|appreciate|apologi[sz]e|hear|wonder
          |get[ ](?:it|that|you)|got[ ](?:it|that|this)|think[ ](?:so|not|you|that|it|this|there)
          |hope(?![ ]to)|suppose|feel[ ](?:you|that|the[ ]same)|tried|asked|said
          |need[ ](?:help|you|to|some|an?|more|the|this))\b
      | (?:do|did|can)[ ]not[ ](?:know|understand|get|follow|see|think|care(?![ ]for)|mind|expect|catch|hear
          |realise|realize|notice|remember|find|decide|believe|mean|figure|tell|wait)\b
      | (?:want|wanted|would[ ](?:like|love))[ ](?:you|to[ ](?:know|ask|see|understand|check|say|hear|talk))\b
      | (?:have|had|got)[ ](?:an?|another|one|no|some|two)[ ](?:\w+[ ])?(?:questions?|idea|clue|problem
          |issue|bug|error|request|doubt|thought|minute|second|feeling)\b
      | (?:have|got)[ ]to[ ](?:go|run|leave)$ | (?:get|keep[ ]getting|got)[ ](?:an?|the|this)[ ].{0,20}error
      | will[ ](?:be[ ](?:right[ ])?back|try|check|think|take|go[ ]with|have[ ]a[ ]look
          |let[ ]you|give|do|get[ ]back)\b
      | (?:am|was|are|feel)[ ](?:(?:not|so|very|really|just|a[ ]bit|pretty|doing|feeling|still|all)[ ])*(?:
          (?:fine|good|great|well|ok|okay|alright|back|here|done|ready|off|set|bored|tired|lost|stuck)
          (?:$|,|[ ](?:thanks?|today|now|too|for[ ]now))
        | (?:sure|sorry|glad|confused|curious|wondering|asking|kidding|joking|checking|testing|thinking|saying
          |late|having[ ](?:trouble|an?[ ](?:problem|issue))|going[ ]to[ ](?:bed|sleep)|looking[ ]for
          |trying[ ]to|getting[ ](?:an?|the|this)|seeing|listening$|happy[ ]to)\b)
      | (?:would|could|might|should)[ ](?!(?:really[ ])?(?:like|love)[ ]|not[ ]live)
      | (?:owe|thank|told)[ ]you
      | (?:want|need|would[ ]like)[ ](?:an?|the|some)[ ](?:\w+[ ])?(?:list|summary|example|answer|explanation
          |table|word|recipe|idea|advice|tip|suggestion|version|help|poem|story|function|script)s?\b
      | (?:pressed|clicked|typed|pasted|misread|misunderstood|missed[ ](?:that|it)|needed$|take[ ](?:it|that))
      | (?:like|love|prefer)[ ]the[ ](?:first|second|third|last|other|new)\b
      | (?:like|love|hate|enjoy|prefer)[ ](?:(?:it|that|this|them|those)(?:[ ](?:too|one|idea|answer))?$
          |(?:you|your|how|the[ ](?:way|idea|sound))\b)
    )""",
    re.VERBOSE | re.IGNORECASE,
)
_MOOD = (
    "sleepy|tired|hungry|starving|grumpy|cranky|impressed|annoyed|frustrated|blushing|dying|freezing|amazed"
    "|exhausted|embarrassed|relieved|nervous|shocked|surprised|speechless|grateful|stumped|baffled|crying"
    "|laughing|screaming|excited|thrilled|intrigued|convinced|overwhelmed|stressed|an idiot|on the fence"
    r"|confused|lost|stuck|all ears|on the same page|in an? (?:\w+ ){0,2}mood"
)
# Moods, figures of speech, and the material of the task in hand.
_FLEETING = re.compile(
    rf"^(?:i|we) (?:am|are|feel|was) (?:\w+ ){{0,3}}(?:{_MOOD})(?=$|\W+$|,| (?:right now|rn|now|today|this))"
    r"|\bmy (?:mind|brain|head|lips|hands|fingers?|jaw) (?:is|are|was|just|slipped|dropped)\b"
    r"|\b(?:of my tongue|train of thought|my (?:day|ears)$|stand corrected|give up(?: \w+)?$|all of a sudden"
    r"|suddenly|minutes? ago|^i forget|^(?:that |it )?makes me)\b"
    r"|\b(?:arrays?|columns?|rows?|variables?|loops?|functions?|files?|outputs?|dataframes?|regex|typos?"
    r"|equations?|spreadsheets?|errors?|the (?:title|thread|example|answer|table|chart|button|import))\b",
    re.IGNORECASE,
)
_IDIOM = re.compile(
    r"\b(?:oh my|my (?:bad|mistake|pleasure|apologies|goodness|god|gosh|point|question|guess|turn"
    r"|last message|code|script|function|query|program|tests?|build|prompt)|(?:to|for|by|with|got|let"
    r"|excuse|trust|beats|tell|give|show|help) (?:me|us)|were i|had i)\b",
    re.IGNORECASE,
)
_REQUEST = re.compile(
    r"(?:(?:please|now|just|ok|okay|also|and|then),? )*(?:write|tell|give|show|explain|list|make|help|find"
    r"|recommend|suggest|describe|create|generate|draft|compare|convert|calculate|define|send|let|remind"
    r"|fix)\b",
    re.IGNORECASE,
)
_FIRST_PERSON = re.compile(
    r"\b(?:i|my|me|mine|myself|we|our|us)\b|(?:^|, )(?:just |also |really )?(?:love|like|enjoy|hate|work"
    r"|live|been|got|went|finished|started|moved|bought|working|studying|playing|retired) (?!it\b|that\b"
    r"|this\b|you)",
    re.IGNORECASE,
)
_ENGLISH = re.compile(
    r"\b(?:the|is|are|was|were|it|that|this|you|your|to|of|and|for|with|not|have|has|be|at|on|what|how|in"
    r"|an?|too|very|good|more|one|will|can|from|by|but)\b",
    re.IGNORECASE,
)
_FOREIGN_SELF = re.compile(
    r"\b(?:ich|meine?[nmr]?|je|j'\w+|mon|ma|mes|estoy|tengo|vivo|trabajo|mis?|meu|minha|tenho|moro|mi[ao]"
    r"|abito|lavoro|ik|mijn|jag|jeg|mam|jestem|saya)\b(?= \w)|^(?:yo|soy|eu|sou|io|sono) \w+ ",
    re.IGNORECASE,
)
_ALSO_FOREIGN = re.compile(r"\b(?:an?|in|on|was|will)\b", re.IGNORECASE)
_OWNED = re.compile(r"\b(?:my|our) ", re.IGNORECASE)
_CLAUSE = re.compile(r"[,;:]| (?:but|because|since|and)(?= )", re.IGNORECASE)


def is_small_talk(text: str) -> bool:
    """Whether it is nothing but greetings, thanks and hesitation."""
    return all(_FILLER.fullmatch(word[0]) for word in re.finditer(r"[\w']+", text.lower().replace("’", "'")))


def is_hedge(text: str) -> bool:
    return bool(_HEDGE.match(text))


def is_passing(sentence: str) -> bool:
    return bool(_PASSING.match(sentence)) and not _OWNED.search(_IDIOM.sub("", sentence))


def is_fleeting(statement: str) -> bool:
    return bool(_FLEETING.search(statement))


def is_foreign(sentence: str) -> bool:
    """Whether it is in another language, going by its letters or its words for "I" and "my"."""
    if _FOREIGN_SELF.search(sentence):
        return not _ENGLISH.search(_ALSO_FOREIGN.sub("", sentence))
    return not _ENGLISH.search(sentence) and any(c.isalpha() and not c.isascii() for c in sentence)


def is_personal(sentence: str) -> bool:
    """Whether a statement may say something about its author's life."""
    if is_foreign(sentence):
        return not is_passing(sentence) and not _REQUEST.match(sentence) and not is_small_talk(sentence)
    return any(
        not (_REQUEST.match(clause) or is_small_talk(clause) or is_passing(clause[found.start() :]))
        for clause in map(str.strip, _CLAUSE.split(_IDIOM.sub("", sentence)))
        if (found := _FIRST_PERSON.search(clause))
    )
