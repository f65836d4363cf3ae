"""Recognises a clause that praises a reply. Thanks alone are manners, and are not praise."""

import re

from memstream.core.person.cues import REPLY

_GOOD = (
    r"(?:perfect|great|excellent|brilliant|awesome|fantastic|wonderful|superb|amazing|good|nice|lovely"
    r"|helpful|useful|clear|clearer|better|ideal|spot on)"
)
_OF_A_REPLY = r"(?:perfect|helpful|useful|clear|clearer|spot on|excellent|brilliant|well explained)"
_VERY = r"(?:(?:really|very|so|super|much|way|far|just|\w+tely|incredibly|extremely|crystal|such|an?|the) )*"
_THAT_IS = r"(?:(?:that|this) (?:one |version )?(?:is|was) )"
_PRAISE = re.compile(
    "|".join(
        [
            rf"(?:{_THAT_IS}|you (?:are|were|have been) ){_VERY}(?:{_OF_A_REPLY}|better)(?: and \w+)?",
            rf"(?:{_THAT_IS}|what |thanks for |thank you for )?{_VERY}{_GOOD} (?:\w+ )?(?:{REPLY}|breakdown)",
            rf"(?:your|that|this|these|the) (?:\w+ )?{REPLY} (?:is|was|are|were|have been) {_VERY}{_GOOD}",
            rf"{_VERY}(?:perfect|helpful|spot on|excellent|brilliant)|(?:so )?(?:much"
            r"|way) (?:better|clearer)",
            rf"{_THAT_IS}?(?:exactly|just|precisely) (?:what|how|the \w+(?: of \w+)?) i "
            r"(?:needed|wanted|need|want|like|was (?:looking for|after|hoping for))",
            rf"(?:{_THAT_IS}|that \w+ (?:is|was) )?{_VERY}(?:right|perfect|ideal) "
            r"(?:length|tone|(?:level|amount) of \w+)",
            r"(?:that|this|the) (?:length|tone|level of \w+) (?:is|was) (?:just right|perfect|ideal|great)",
            rf"(?:you |{_THAT_IS})?{_VERY}(?:nailed it|(?:well|nicely|perfectly"
            r"|beautifully) (?:explained|put))",
            r"you explained? (?:\w+ ){1,3}(?:well|perfectly|clearly|beautifully)",
            r"(?:that|this) (?:\w+ )?(?:help(?:s|ed)|makes (?:so much|perfect|a lot more|much more) sense)",
            r"(?:i )?(?:really )?(?:love|like|appreciate) "
            rf"(?:(?:how|the way) you .*|(?:this|that|your) (?:\w+ )?(?:{REPLY}|format))",
            r"keep (?:answering|explaining|it|them|replying) (?:like this|like that|this way)",
            r"exactly like that|(?:great|good|nice) (?:job|work)(?: explaining.*)?",
        ]
    )
)
_AROUND = re.compile(
    r"^(?:(?:ok|okay|oh|ah|wow|yes|yeah|yep|thanks(?! for)|thank you(?! for)|now|and) )+"
    r"|(?: (?:thanks|thank you|now|a lot|so much|(?<!nailed )it|indeed|mate|for me))+$"
)
_WRY = re.compile(r"^(?:now (?:it|the|my|i am|i have)|another|just what|not|yet another)\b")


def praises(plain: str) -> bool:
    return len(plain) < 100 and bool(_PRAISE.fullmatch(_AROUND.sub("", plain)))


def sounds_wry(plain: str, following: str) -> bool:
    """As in "oh perfect, now it's raining"."""
    return plain.count(" ") < 2 and bool(_WRY.search(following))
