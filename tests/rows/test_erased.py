from dataclasses import replace

import pytest

from dq_assets.rows.erased import Erased


@pytest.mark.parametrize("known", [True, False])
@pytest.mark.parametrize(
    ("text", "scrubbed"),
    [
        ("1,ANN@example.com,ann@example.com.", "1,[erased],[erased]."),
        ("joann@example.com jo.ann@example.com ann@example.com.au", None),
        ("İ ΟΔΟΣ +49 30 1234;ann@example.com", "İ ΟΔΟΣ +[erased];[erased]"),
        ("Zoe\u0308 Mu\u0308ller, ZOË MÜLLER, id 512", "[erased], [erased], id 512"),
    ],
)
def test_a_value_is_found_as_a_word_of_its_own_by_its_text_or_by_its_hash(text, scrubbed, known):
    erased = Erased("key")
    values = ["ann@example.com", "+49 30 1234", "Zoë Müller", "512"]
    marks = {mark: spelling for value in values for mark, spelling in erased.text_marks("", value).items()}
    plain = {mark.digest: spelling for mark, spelling in marks.items() if known}
    assert replace(erased, marks=list(marks), plain=plain).scrub(text) == (scrubbed or text)
