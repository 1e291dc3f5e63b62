"""Builds the manual as a site, with the API reference from the docstrings."""

import cline_hooks

project = "cline_hooks"
release = cline_hooks.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
exclude_patterns = ["examples"]
myst_heading_anchors = 3
default_role = "code"  # Docstrings quote names with single backticks, as Markdown does.
autodoc_default_options = {"members": True, "undoc-members": True}
autodoc_member_order = "bysource"
autodoc_preserve_defaults = True
napoleon_use_ivar = True
suppress_warnings = ["ref.python"]  # Sphinx takes the built-in in `type[T]` for one of our fields of that name.
add_module_names = False
python_use_unqualified_type_names = True
toc_object_entries_show_parents = "hide"
maximum_signature_line_length = 100
html_theme = "furo"
html_title = project
html_show_copyright = False
