"""Filling in the templates of generated files."""

from typing import Any
from urllib.parse import quote

from jinja2 import Environment, PackageLoader, StrictUndefined

from cmac_fpga.golden import hash_constants
from cmac_fpga.golden.config import Config


def render(template: str, config: Config, name: str, **values: Any) -> str:
    templates = Environment(
        loader=PackageLoader("cmac_fpga", "."),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    # A column's name can then close no comment and start no markup, in any of these languages.
    templates.filters["text"] = lambda text: quote(text, safe=" (),")
    arithmetic = config.arithmetic
    return templates.get_template(f"{template}.j2").render(
        values,
        name=name,
        NAME=name.upper(),
        config=config,
        arithmetic=arithmetic,
        rate=arithmetic.rate(config.rate),
        inputs=list(zip(config.inputs, config.input_formats, strict=True)),
        outputs=list(zip(config.outputs, config.output_formats, strict=True)),
        hashing=hash_constants,
    )
