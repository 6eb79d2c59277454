"""Makes the general model, which serves any domain that has no fitted parser of its own.

It sees no value, only the words around one, so what it learns on two invented domains holds for
others. After changing the grammar or the features, run `python -m policy_core.language.general`.
"""

import numpy as np

from policy_core.acts import NAME
from policy_core.domain.english import default_slot
from policy_core.domain.folder import load_domain
from policy_core.domain.model import Domain
from policy_core.domain.slots import NO, YES, SlotKind
from policy_core.domain.text import PUNCTUATION
from policy_core.language.fitting import Lessons
from policy_core.language.grammar import grammar_words
from policy_core.language.loading import GENERAL_MODEL
from policy_core.language.model import OUTPUTS, Classifier, Model
from policy_core.language.parser import LinearParser
from policy_core.language.sentences import generate
from policy_core.language.words import CHATTER, CLASSES

SENTENCES = 15_000  # For each domain.


def fit_general_model(sentences: int = SENTENCES) -> Model:
    blank = {name: Classifier({}, np.zeros((0, len(o)), np.float32)) for name, o in OUTPUTS.items()}
    model = Model(blank, grammar_words() | CHATTER | PUNCTUATION | frozenset(CLASSES))
    lessons = Lessons()
    for seed, domain in enumerate([load_domain(), _bicycles()]):
        lessons.add(LinearParser(domain, model), generate(domain, sentences, seed))
    return lessons.refine(model, stiffness=1.0, least_weight=4.0)


def _bicycles() -> Domain:
    """A domain with the kinds of slot that the restaurants lack."""
    search = [
        default_slot("colour", SlotKind.TEXT, ["teal", "burnt orange", "crimson", "slate grey"]),
        default_slot("frame", SlotKind.TEXT, ["steel", "carbon fibre", "titanium", "bamboo"]),
        default_slot("extras", SlotKind.LIST, ["bell", "basket", "mudguards", "luggage rack"]),
        default_slot(
            "price", SlotKind.NUMBER, ["under 400", "400 to 900", "over 900"], unit="£{value}"
        ),
        default_slot("suspension", SlotKind.YESNO, [NO, YES]),
        default_slot("passengers_allowed", SlotKind.YESNO, [NO, YES]),
        default_slot("for_touring", SlotKind.YESNO, [NO, YES]),
    ]
    info = [default_slot(name, SlotKind.TEXT, ()) for name in ("weight", "website", "warranty")]
    names = {"Kestrel Tourer": "250", "The Wren": "640", "Osprey Gravel Pro": "1800"}
    rows = [{NAME: name, "price": price} for name, price in names.items()]
    return Domain("Bicycles", "bicycle", "bicycles", search, info, rows)


if __name__ == "__main__":
    GENERAL_MODEL.write_bytes(fit_general_model().to_bytes())
