"""The 34 topics of QuIC-360 (Maeda et al. 2023), and how to look for each."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Topic:
    """What a query is about."""

    name: str  # empty for all but the 34
    noun: str  # as in "No {noun} is visible"
    examples: tuple[str, ...] = ()  # what the matcher looks for, beside the noun
    ask: str = ""  # what to ask of the captioner, if not to describe the noun
    opening: str = "There is"
    spread: bool = False  # whether it may be in several places
    whole: bool = False  # about the whole scene; then `noun` is a sign that the topic applies


# Without this, a tree is just "a large tree". Household things get their colours unasked.
_DETAIL = ", with colors and materials"


def _things(name: str, noun: str, examples: str = "", detail: str = _DETAIL) -> Topic:
    ask = f"Describe the {noun} in one sentence{detail}."
    return Topic(name, noun, tuple(filter(None, examples.split(", "))), ask, spread=True)


def _place(name: str, noun: str, examples: str = "") -> Topic:
    return replace(_things(name, noun, examples), spread=False)


def _scene(name: str, signs: str, subject: str, opening: str, detail: str = "") -> Topic:
    noun, *examples = signs.split(", ")
    ask = f"Describe {subject} in one sentence{detail}."
    return Topic(name, noun, tuple(examples), ask, opening, whole=True)


GENERAL = _scene("", "", "this place", "This is a")

TOPICS = (
    _scene("Location", "", "this location", "The location is a"),
    _things("People", "people", "person, man, woman"),
    _scene("Weather", "sky, night sky, window", "the weather and the sky", "The weather is"),
    _things("Building", "buildings", "building"),
    _things("Trees", "trees", "tree"),
    _scene("Architecture", "buildings, ceiling, roof", "the architecture", "The architecture"),
    _scene("Landscape", "sky, night sky, window, trees", "the landscape", "The landscape", _DETAIL),
    _scene("Interior", "ceiling", "the interior", "This is the interior of a", _DETAIL),
    Topic("What they are doing", "people", ("person",), "What are the people doing?", ""),
    _things("Cars", "cars", "car"),
    _things(
        "Small objects",
        "small objects",
        "bottle, cup, book, vase, telephone, bag, toy, lamp",
        detail="",
    ),
    _things("Furniture", "furniture", "sofa, chair, table, bed, desk, cabinet, bench", detail=""),
    _place("Mountains", "mountains"),
    _things("Plants", "plants", "potted plant, flowers, bush", detail=""),
    _things("Art", "artwork", "painting, sculpture, mural", detail=""),
    _place("Rivers", "river", "canal"),
    _things("Monuments", "monuments", "monument, statue, ancient ruins"),
    _scene("Activity", "people, person", "what is going on here", "There"),
    _place("Sea", "sea", "ocean"),
    _place("Street", "street", "road"),
    _place("Lake", "lake", "pond"),
    _things("Houses", "houses", "house"),
    _place("Garden", "garden"),
    _scene("Happenings", "people, person", "what is happening here", "There"),
    _place("Corridor", "corridor", "hallway"),
    _things("Paintings", "paintings", "painting, framed picture", detail=""),
    _things("Stores", "stores", "shop, storefront, market stall"),
    _things("Trains", "trains", "train, tram"),
    _place("Fashion", "clothes", "person, dress, jacket"),
    _things("Animals", "animals", "dog, cat, bird, horse, cow"),
    _place("Traffic", "traffic", "cars on a road"),
    _things("Foods", "food", "fruit, plate of food"),
    _things("Planes", "airplanes", "airplane"),
    _place("Accidents", "accident", "car crash"),
)
