"""Words for a simulated user, written apart from the grammar that the parser is fitted on.

Nothing here may be copied into that grammar: these sentences measure how well it generalises.
"""

from random import Random

from policy_core.acts import DONTCARE, NAME, THIS, Act, Acts
from policy_core.domain.model import Domain
from policy_core.domain.slots import NO, YES, SlotKind

SLIP_RATE = 0.08  # Of values, mistyped by one letter.

PLAIN = {
    "affirm": ["Yes, precisely so", "Yeah, you have it right", "Yup, that's what I meant"],
    "negate": ["No, that's a mix-up", "Nah, you've misunderstood", "No, sadly that is off"],
    "reqalts": [
        "Can you think of any other candidates",
        "I'd prefer to hear about a different one",
        "Is there something else on your books",
        "What alternatives exist",
    ],
    "thankyou": ["Thanks heaps", "Splendid, thank you for all this", "I'm grateful, thanks"],
    "bye": ["Bye now", "Goodbye to you", "We're finished here, goodbye"],
}
WISHES = [
    "We've more or less settled on {value}",
    "Do you happen to list a {thing} {described}",
    "Given the choice I would pick {value}",
    "As far as the {label} goes, {value} would be grand",
    "Are {value} {things} something you cover",
    "{value}, assuming that can be arranged",
    "My colleague insists on a {thing} {described}",
    "See whether you can turn up a {thing} {described}",
    "I lean towards {value} these days",
    "Narrow it down to {value} for me",
]
FURTHER_WISHES = [
    "with {value} as the {label}",
    "and I should add {value}",
    "{value} on top of that",
]
FLAG_WISHES = ["We can only take a {thing} {described}", "Stick to one {described}"]
SHRUGS = ["I have no strong feelings", "Whichever, really", "Doesn't matter in the slightest"]
NAMED_SHRUGS = [
    "The {label} hardly matters here",
    "We aren't picky when it comes to {label}",
    "Practically any {label} is acceptable",
    "I don't much mind which {label} you pick",
]
FLAG_SHRUGS = ["I really don't mind if it is one {described}"]
REFUSALS = [
    "I certainly didn't mean {value}",
    "Steer clear of {value}",
    "Not {value}, whatever you do",
]
FLAG_REFUSALS = ["I certainly didn't mean one {described}"]
CHECKS = ["And is it actually {value}", "Am I right that it is {value}"]
FLAG_CHECKS = ["And is it actually one {described}"]
NAMES = [
    "Someone told me to try {value}",
    "What have you got on {value}",
    "Pull up {value}, please",
]
QUESTIONS = [
    "Could you pass along the {label}",
    "I'm going to want the {label}",
    "What would the {label} be",
    "Please jot down its {label} for me",
    "Do your records show the {label}",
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
