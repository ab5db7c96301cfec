import pytest

from scenewise.errors import InputError
from scenewise.io.join import pair_classes


def test_classes_pair_by_rename_then_name_then_case():
    rename = {"Truck": "car", "bus": "CAR", "cat": "dog"}
    paired, notes = pair_classes(["truck", "bus", "cat", "Dog", "kite"], ["car", "dog", "cat"], rename)
    assert paired.tolist() == [0, 0, 1, 1, -1]
    assert len(notes) == 1 and "never names: 1 (cat)" in notes[0]


@pytest.mark.parametrize(
    ("ours", "option"),
    [
        ("tvmonitor", "tv=tvmonitor"),
        ("aeroplane", "plane=aeroplane"),
        ("Potted_Plants", "'potted plant=Potted_Plants'"),
        ("motorbike", "motorcycle=motorbike"),
        ("sofa", "couch=sofa"),
        ("cars", "car=cars"),
        ("cat", "THEIRS=OURS"),
        ("dogs", "THEIRS=OURS"),
    ],
)
def test_an_unnamed_class_gets_the_option_that_settles_it(ours, option):
    theirs = ["dog", "carrot", "car", "tv", "plane", "potted plant", "motorcycle", "couch", "monkey"]
    (note,) = pair_classes(theirs, ["dog", ours], {})[1]
    assert note.endswith(f"--rename {option}")


@pytest.mark.parametrize(
    ("rename", "message"),
    [
        ({}, "no class is shared.*--rename airplane=aeroplane"),
        ({"airplan": "aeroplane"}, "the detector has no class 'airplan'; did you mean 'airplane'"),
        ({"airplane": "plane"}, "the labels have no class 'plane'; did you mean 'aeroplane'"),
        ({"zebra": "aeroplane"}, "the classes are airplane, kite"),
    ],
)
def test_names_that_cannot_be_paired_are_refused(rename, message):
    with pytest.raises(InputError, match=message):
        pair_classes(["airplane", "kite"], ["aeroplane"], rename)
