"""Builds the manual as a site, with the API reference from the docstrings."""

import re

import cline_hooks

project = "cline_hooks"
release = cline_hooks.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
exclude_patterns = ["examples"]
myst_heading_anchors = 3
default_role = "code"  # Docstrings quote names with single backticks, as Markdown does.
autodoc_default_options = {"members": True, "undoc-members": True, "inherited-members": "BaseException, tuple"}
autodoc_member_order = "bysource"
napoleon_use_ivar = True
suppress_warnings = ["ref.python"]  # Sphinx takes the built-in in `type[T]` for one of our fields of that name.
add_module_names = False
python_use_unqualified_type_names = True
toc_object_entries_show_parents = "hide"
maximum_signature_line_length = 100
html_theme = "furo"
html_title = project
html_show_copyright = False


def _hide_made_defaults(app, what, name, obj, options, signature, returns):
    """A default that is built for each instance, or that prints as `<...>`, is not valid Python in a signature."""
    return signature and re.sub(r"= (NOTHING|Snapshot\(.*?\)\)|<.*?>+)", "= ...", signature), returns


def setup(app):
    """Sphinx calls this."""
    app.connect("autodoc-process-signature", _hide_made_defaults)
