"""The manual as a site: `sphinx-build -W docs build/site`.

The pages are plain Markdown, so that they also read well in the repository. The README is the
front page, and its tables of pages are the navigation.
"""

import re
from pathlib import Path

import pacgym

README = Path(__file__).resolve().parents[1] / "README.md"

project, release = "pacgym", pacgym.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc"]
myst_heading_anchors = 3
smartquotes = False  # It would make a dash of a flag's two hyphens.
default_role = "literal"

autodoc_default_options = {"members": True, "undoc-members": True}
autodoc_member_order = "bysource"
autodoc_preserve_defaults = True
add_module_names = False
maximum_signature_line_length = 88
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = f"pacgym {release}"
html_static_path, html_css_files = ["site.css"], ["site.css"]
html_copy_source = html_show_copyright = False


def toctree(entries, caption=""):
    return "\n".join(["\n```{toctree}", ":hidden:", ":glob:", caption, "", *entries, "```\n"])


def from_docs(link):
    """A link of the README, as a page in docs/ would write it."""
    return "](" + (
        link[1].removeprefix("docs/") if link[1].startswith("docs/") else f"../{link[1]}"
    )


def with_navigation(app, page, source):
    source[0] = source[0].replace("](../README.md", "](index.md")
    if page == "index":
        app.env.note_dependency(README)
        source[0] = re.sub(r"\]\((?!\w+:|#)([^)]+)", from_docs, README.read_text(encoding="utf-8"))
        for section in source[0].split("\n### ")[1:]:
            rows = re.findall(r"^\| \[(.+?)\]\((.+?)\.md\)", section, re.MULTILINE)
            entries = [f"{title} <{name}>" for title, name in rows]
            source[0] += toctree(entries, f":caption: {section.splitlines()[0]}")
    elif Path(app.srcdir, page).is_dir():
        source[0] += toctree([f"{page}/*"])


def setup(app):
    app.connect("source-read", with_navigation)
