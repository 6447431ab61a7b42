"""What every command shares: `key=value` settings, help, and errors without a traceback."""

import inspect
import logging
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import MISSING, fields
from typing import Any, get_type_hints

from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from tabbench.errors import InputError, unknown


@contextmanager
def short_errors() -> Iterator[None]:
    """Turn the failures that a user can act on into one line and an exit status."""
    try:
        yield
    except (InputError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        raise SystemExit(2) from None
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        raise SystemExit(130) from None


def parse_settings[Settings](schema: type[Settings], words: Sequence[str]) -> Settings:
    """Fill a dataclass from `key=value` words. Text fields take the value as typed, with no YAML reading."""
    hints = get_type_hints(schema)
    text: dict[str, str] = {}
    typed = []
    for word in words:
        key, equals, value = word.partition("=")
        if not equals:
            raise InputError(f"Expected key=value, got {word!r}. See --help.")
        field = key.split(".")[0]
        if field not in hints:
            raise unknown("setting", key, hints)
        if key == field and hints[key] in (str, str | None):
            text[key] = value
        else:
            typed.append(word)
    try:
        config = OmegaConf.merge(OmegaConf.structured(schema), OmegaConf.from_dotlist(typed), dict.fromkeys(text, ""))
        if missing := OmegaConf.missing_keys(config):
            raise InputError(f"Missing {', '.join(f'{key}=' for key in sorted(missing))}. See --help.")
        settings: Any = OmegaConf.to_object(config)
    except OmegaConfBaseException as error:
        raise InputError(f"{error.full_key}: {str(error).splitlines()[0]}") from error
    vars(settings).update(text)
    return settings


def run_command(schema: type[Any], action: Callable[[Any], None]) -> None:
    """Run `action` on the command line's settings. `--help` prints the schema's docstring and defaults."""
    if {"-h", "--help"} & set(sys.argv[1:]):
        defaults = [f"{field.name}={field.default}" for field in fields(schema) if field.default not in (MISSING, None)]
        sys.stdout.write(f"{inspect.getdoc(schema)}\n\nDefaults: {' '.join(defaults)}\n")
        return
    logging.basicConfig(format="%(message)s")
    logging.getLogger("tabbench").setLevel(logging.INFO)
    with short_errors():
        action(parse_settings(schema, sys.argv[1:]))
