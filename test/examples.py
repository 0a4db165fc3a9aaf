"""The examples in the manual."""

import re

from standwise.test.helpers import ROOT

TODAY, RELEASED = ROOT / "docs/scripting.md", ROOT / "test/stored/scripting-0.2.0.md"


def examples(language, page=TODAY):
    return re.findall(f"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.S)
