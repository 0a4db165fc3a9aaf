"""Running algorithms in real QGIS."""

import json
import subprocess
from pathlib import Path

import pytest
from qgis.core import QgsProcessingException, QgsProcessingFeedback

from standwise.test.helpers import nothing_left_behind

slow = pytest.mark.skipif("not config.getoption('slow')", reason="installs packages; give --slow")


def _plain(value):
    if isinstance(value, list):
        return [_plain(item) for item in value]
    return str(value.absolute()) if isinstance(value, Path) else value


def run(name, feedback=None, context=None, **parameters):
    """The algorithm's results, and its log under "log"."""
    import processing

    feedback = feedback or QgsProcessingFeedback()
    values = {key: _plain(value) for key, value in parameters.items()}
    results = processing.run(
        name if ":" in name else f"standwise:{name}", values, feedback=feedback, context=context
    )
    return {**results, "log": feedback.textLog()}


def refused(name, message, **parameters):
    """The algorithm stops with this message, and leaves nothing behind."""
    with nothing_left_behind(), pytest.raises(QgsProcessingException, match=message) as caught:
        run(name, **parameters)
    assert "Traceback" not in str(caught.value)


def qgis_process(name, env=None, **inputs):
    request = json.dumps({"inputs": {key: _plain(value) for key, value in inputs.items()}})
    command = [
        "qgis_process",
        "run",
        name if ":" in name or "." in name else f"standwise:{name}",
        "-",
    ]
    return subprocess.run(command, input=request, text=True, capture_output=True, env=env)


def pdf_pages(path):
    """Each one's text, with single spaces."""
    printed = subprocess.check_output(["pdftotext", "-layout", path, "-"], text=True)
    return [" ".join(page.split()) for page in printed.split("\f")[:-1]]
