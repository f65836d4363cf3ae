"""Word lists, as alternatives for regular expressions."""

from memstream.core.extraction.keys import RELATIONS


def _any_of(words: str) -> str:
    return "(?:" + "|".join(word.replace("_", " ") for word in words.split()) + ")"


RELATION = _any_of(" ".join(sorted(RELATIONS, key=len, reverse=True)))
RELATION_DETAIL = _any_of(
    "older younger elder eldest oldest youngest little big baby twin best good close old"
)
COUNT = _any_of(r"a an one two three four five six seven eight nine ten \d{1,2}")
ANIMAL = _any_of(
    "dog cat puppy puppies kitten rabbit bunny hamster guinea_pig gerbil ferret rat parrot budgie bird"
    " horse pony tortoise turtle snake lizard gecko goldfish fish chicken goat hedgehog chinchilla"
    " cockatiel iguana axolotl labrador retriever poodle beagle terrier spaniel collie husky pug greyhound"
    " bulldog dachshund corgi shepherd"
)
POSSESSION = _any_of(
    "car bike bicycle motorbike motorcycle scooter van truck boat kayak house flat apartment cabin farm"
    " garden allotment piano guitar violin cello drone telescope camera laptop macbook iphone tattoo"
    " degree phd"
)
OCCUPATION = _any_of(
    r"nurse doctor surgeon teacher professor lecturer tutor engineer developer programmer designer"
    r" architect lawyer solicitor barrister attorney judge accountant analyst consultant manager director"
    r" founder ceo cto chef cook baker butcher barista bartender waiter waitress cashier farmer gardener"
    r" plumber carpenter welder mechanic builder driver pilot firefighter officer soldier paramedic midwife"
    r" vet veterinarian writer author editor translator interpreter photographer painter actor actress"
    r" singer dancer researcher student coach trainer librarian secretary receptionist assistant banker"
    r" realtor hairdresser barber cleaner nanny clerk freelancer entrepreneur recruiter administrator"
    r" worker salesman planner illustrator producer journalist dentist artist scientist pharmacist"
    r" economist florist chemist physicist psychiatrist \w*therapist \w+ologist \w+ician"
)
DIET = _any_of(
    "vegan vegetarian pescatarian pescetarian teetotal gluten[-_]free dairy[-_]free lactose[-_]intolerant"
    " gluten[-_]intolerant coeliac celiac"
)
CONDITION = _any_of(
    r"asthma (?:type_[12]_)?diabetes epilepsy adhd dyslexia autism arthritis eczema migraines hay_fever"
    " c(?:o)?eliac_disease high_blood_pressure insomnia"
)
PASTIME = _any_of(
    "piano guitar bass drums violin viola cello oboe flute clarinet saxophone trumpet trombone harp"
    " ukulele banjo accordion bassoon football soccer tennis badminton squash basketball baseball"
    " volleyball rugby cricket golf hockey netball padel chess poker bridge video_games board_games"
)
LANGUAGE = _any_of(
    r"\w{2,}(?:ish|ese|ian) french german dutch greek arabic hindi urdu bengali tamil mandarin korean thai"
    r" czech welsh hebrew swahili farsi tagalog catalan basque icelandic punjabi yoruba"
)
LIFE_EVENT = _any_of(
    "passed failed graduated started finished completed adopted bought sold won lost ran climbed joined"
    " quit launched published opened signed_up visited attended met married retired resigned broke went_to"
    " went_on went_\\w+ing flew_to travell?ed_to celebrated gave_birth had_(?=surgery|a_baby|an_operation"
    "|an_interview)\\w+ got_(?:married|engaged|divorced|promoted|fired|hired|accepted|a|an"
    "|my) was_(?:promoted|diagnosed|laid_off)"
)
APPOINTMENT = _any_of("appointment interview exam flight wedding operation surgery deadline audition race")
# Words that stand where a name or a place could, and are neither.
NOT_A_NAME = _any_of(
    r"a an the not no so too very on in at to of for and or but is was my your this that it here there back"
    r" when if later now tomorrow today tonight what also still just really actually always never please by"
    r" up out sick ill fine ok okay great good bad old dead cute wrong hard long short crazy maybe after"
    r" before anytime whatever off away home i we \w{3,}ing \w{3,}ed"
)
NOT_A_PLACE = _any_of(
    r"an? my the_(?:office|middle|mood|zone|moment|past|present|dark|process|same|next"
    r"|shadow) trouble love pain meetings? bed charge class court town luck fear hope denial peace shock"
    r" debt doubt need work school training step line python javascript typescript rust react linux windows"
    r" version production back-to-back"
)
