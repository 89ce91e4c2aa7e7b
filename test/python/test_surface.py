"""What a release offered, every later one offers too."""

import surface


def test_nothing_is_lost_and_all_is_on_record():
    recorded, present = surface.read_record(), surface.list_all()
    assert not recorded - present, "programs written against a release may use these"
    assert not present - recorded, "if these are meant to be public, run test/versions/surface.py"
