"""Groups the detector's classes (COCO's) by the part that they play in a shot.

A class is often wrong within its group, a camel being a horse, so selection uses only the groups.
"""

from enum import Enum, auto


class Category(Enum):
    PERSON = auto()
    ANIMAL = auto()
    MOUNT = auto()  # ridden in the open
    VEHICLE = auto()
    FURNITURE = auto()
    PORTABLE = auto()  # every class that is not listed below
    UNCLASSIFIED = auto()  # found by its motion alone

    @property
    def is_animate(self) -> bool:
        return self in (Category.PERSON, Category.ANIMAL)


_CLASS_NAMES = {
    Category.PERSON: "person",
    Category.ANIMAL: "bear, bird, cat, cow, dog, elephant, giraffe, horse, sheep, zebra",
    Category.MOUNT: "bicycle, motorcycle, skateboard, skis, snowboard, surfboard",
    Category.VEHICLE: "airplane, boat, bus, car, train, truck",
    Category.FURNITURE: (
        "bed, bench, chair, clock, couch, desk, dining table, door, fire hydrant, microwave, "
        "mirror, oven, parking meter, potted plant, refrigerator, sink, stop sign, street sign, "
        "toilet, traffic light, tv, vase, window"
    ),
}
_CATEGORIES = {name: key for key, names in _CLASS_NAMES.items() for name in names.split(", ")}


def get_category(class_name: str | None) -> Category:
    if class_name is None:
        return Category.UNCLASSIFIED
    return _CATEGORIES.get(class_name, Category.PORTABLE)
