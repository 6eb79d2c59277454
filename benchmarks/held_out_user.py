"""Words for a simulated user, written apart from the grammar that the parser is fitted on.

Nothing here may be copied into that grammar: these sentences measure how well it generalises.
"""

from random import Random

from policy_core.acts import DONTCARE, NAME, THIS, Act, Acts
from policy_core.domain.model import Domain
from policy_core.domain.slots import NO, YES, SlotKind

SLIP_RATE = 0.08  # Of values, mistyped by one letter.

PLAIN = {
    "hello": ["Evening all", "Hi, hope you're well", "Hey, quick question for you"],
    "affirm": ["Yep, spot on", "Yes, you heard right", "That is correct, yeah"],
    "negate": ["No, you got that wrong", "Nope, afraid not", "No, that isn't it"],
    "ack": ["Okay, noted", "Right, sounds fine to me"],
    "reqalts": [
        "Could I hear a different suggestion",
        "Hmm, what else could you offer me",
        "I'd like to see another possibility",
        "Got any alternatives to that",
    ],
    "repeat": ["Sorry, I missed that, could you repeat", "Run that by me again"],
    "restart": ["Scratch that, let's start over", "Can we wipe the slate and start again"],
    "help": ["What sort of help can you give", "I could use some help here"],
    "thankyou": ["Thanks ever so much", "Brilliant, thank you kindly", "Cheers for that"],
    "bye": ["Bye then", "Goodbye for today", "That covers it, bye"],
    "null": ["My kettle is boiling", "Did anyone feed the goldfish", "Purple monkey dishwasher"],
}
WISHES = [
    "I reckon {value} would suit us",
    "We were hoping you could dig up a {thing}, ideally {value}",
    "My heart is set on {value}",
    "For the {label}, put me down for {value}",
    "Any luck with {value} {things}",
    "{value} is the {label} I had in mind",
    "Could you track down a {thing} {described}",
    "What I'm really hunting for is a {thing} {described}",
    "Let it be {value}, if you'd be so kind",
    "Probably {value}, come to think of it",
]
FURTHER_WISHES = ["oh, and {value} for the {label}", "plus it ought to be {value}", "{value} too"]
FLAG_WISHES = ["It ought to be a {thing} {described}", "I'm keen on one {described}"]
SHRUGS = ["Honestly I'm not bothered", "Anything at all suits me", "It really makes no difference"]
NAMED_SHRUGS = [
    "The {label} is of no concern to me",
    "I'm happy whatever the {label} turns out to be",
    "Any old {label} suits me",
    "I honestly don't care about the {label} one bit",
]
FLAG_SHRUGS = ["It makes no difference to me whether it is one {described}"]
REFUSALS = [
    "I never asked for {value}",
    "Please, anything other than {value}",
    "{value} won't work",
]
FLAG_REFUSALS = ["I never asked for one {described}"]
CHECKS = ["Is that one definitely {value}", "Just so I know, is it {value}"]
FLAG_CHECKS = ["Is that definitely one {described}"]
NAMES = ["A friend mentioned {value}", "I'm curious about {value}", "Look up {value} for me"]
QUESTIONS = [
    "Would you happen to have the {label}",
    "I'd better note down the {label}",
    "Mind sharing its {label}",
    "Next I'll be needing the {label}",
    "Any idea what the {label} might be",
]


def held_out_words(domain: Domain, acts: Acts, random: Random) -> str:
    said, wished = [], False
    for act in acts:
        if act.act == "request" and _is_flag(domain, act):
            act = Act("confirm", act.slot, YES)
        elif act.act == "request":
            continue
        frames = _frames(domain, act, wished)
        said.append(random.choice(frames).format(**_blanks(domain, act, random)))
        wished = wished or frames is WISHES
    if labels := [
        domain.label(act.slot or "")
        for act in acts
        if act.act == "request" and not _is_flag(domain, act)
    ]:
        said.append(random.choice(QUESTIONS).format(label=" and the ".join(labels)))
    text = random.choice([". ", ", "]).join(said) + random.choice(
        [".", "", "?"][: 2 + bool(labels)]
    )
    return text.lower() if random.random() < 0.5 else text


def _is_flag(domain: Domain, act: Act) -> bool:
    return act.slot in domain.slots and domain.slots[act.slot].kind is SlotKind.YESNO


def _frames(domain: Domain, act: Act, wished: bool) -> list[str]:
    if act.slot is None:
        return PLAIN[act.act]
    if act.value == DONTCARE and act.act == "inform" and _is_flag(domain, act):
        return FLAG_SHRUGS
    if act.value == DONTCARE:
        return (
            PLAIN["negate"] if act.act == "deny" else SHRUGS if act.slot == THIS else NAMED_SHRUGS
        )
    if act.slot == NAME:
        return NAMES if act.act == "inform" else REFUSALS
    if _is_flag(domain, act):
        return {"inform": FLAG_WISHES, "deny": FLAG_REFUSALS, "confirm": FLAG_CHECKS}[act.act]
    wishes = FURTHER_WISHES if wished else WISHES
    return {"inform": wishes, "deny": REFUSALS, "confirm": CHECKS}[act.act]


def _blanks(domain: Domain, act: Act, random: Random) -> dict[str, str]:
    slot, value = act.slot or "", act.value or ""
    said = domain.spoken(slot, value)
    if said.replace(" to ", "").isdigit():  # Nobody asks for "3" when they mean "3 bedrooms".
        said += f" {domain.label(slot)}"
    if len(said) > 5 and said.isalpha() and random.random() < SLIP_RATE:
        cut = random.randrange(1, len(said) - 1)
        said = said[:cut] + random.choice(["", said[cut] * 2]) + said[cut + 1 :]
    described = ""
    if slot in domain.slots:
        wording = domain.slots[slot].describe_no if value == NO else domain.slots[slot].describe
        described = wording.replace("{value} {thing}", "that is {value}").replace(
            "{value}", domain.spoken(slot, value)
        )
    return {
        "thing": domain.thing,
        "things": domain.things,
        "label": domain.label(slot),
        "value": said,
        "described": described,
    }
