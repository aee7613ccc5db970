"""Sphinx settings. The build needs no network."""

import os
from importlib.metadata import version as installed_version
from pathlib import Path

project = "hopland"
author = copyright = "The hopland developers"
release = installed_version("hopland")

extensions = [
    "myst_nb",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx.ext.napoleon",
    "sphinx.ext.viewcode",
    "sphinx_copybutton",
]
exclude_patterns = ["_build", "**.ipynb_checkpoints"]
templates_path = ["_templates"]
default_role = "literal"
html_theme = "furo"
html_title = "hopland"
copybutton_exclude = ".linenos, .gp, .go"

maximum_signature_line_length = 90
napoleon_google_docstring = False
# A Returns section is prose, where Napoleon would expect a type on each line.
napoleon_custom_sections = [("Returns", "notes_style")]

myst_enable_extensions = ["amsmath", "dollarmath"]
myst_heading_anchors = 3

nb_execution_mode = "force"
nb_execution_in_temp = True
nb_execution_timeout = 600
nb_execution_raise_on_error = True
nb_merge_streams = True
nb_output_stderr = "remove"  # progress bars

# The tutorials on public data run once a folder for downloads is named. Local copies serve for all but Paul's.
local_copies = Path(__file__).resolve().parents[2] / "shared" / "data" / "raw"
if "HOPLAND_DATA_DIR" not in os.environ:
    nb_execution_excludepatterns = ["*branching_snapshot*"]
    if local_copies.is_dir():
        os.environ["HOPLAND_DATA_DIR"] = str(local_copies)
    else:
        nb_execution_excludepatterns += ["*guo*", "*shalek*"]
