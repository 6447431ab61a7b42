"""`key=value` words, as the commands' help and the docs spell them."""

import pytest

from tabbench import predict, prefetch
from tabbench.command import parse_settings
from tabbench.report import settings as report


@pytest.mark.parametrize(
    ("command", "word", "value"),
    [
        (report, "exclude=[pol,mixed_classification/electricity]", ["pol", "mixed_classification/electricity"]),
        (report, "output_dir=[2027]", "[2027]"),
        (report, "reference=true", True),
        (prefetch, "datasets=[pol,heloc]", ["pol", "heloc"]),
        (predict, "target=007", "007"),
        (predict, "seed=7", 7),
    ],
)
def test_text_stays_as_typed_and_the_rest_is_read(command, word, value):
    assert getattr(parse_settings(command.Settings, [word]), word.partition("=")[0]) == value
