import pytest

pytest.register_assert_rewrite("tests.scale.places", "tests.scale.twins")
