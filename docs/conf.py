"""The manual as a site: `sphinx-build -W docs build/site`.

The pages are plain Markdown, so that they also read well in the repository. The README is the
front page, and its tables of pages are the navigation.
"""

import re
from pathlib import Path

from docutils import nodes

import pacgym

MODULES = ["pacgym", "pacgym.envs", "pacgym.parts", "pacgym.theory", "pacgym.theory.vc"]
ROOT = Path(__file__).resolve().parents[1]
AT_THE_ROOT = {"index": "README.md", "changelog": "CHANGELOG.md"}

project, release = "pacgym", pacgym.__version__
extensions = ["myst_parser", "autoapi.extension", "sphinx.ext.autodoc"]
myst_heading_anchors = 3
smartquotes = False  # It would make a dash of a flag's two hyphens.
default_role = "literal"

# AutoAPI reads the source, so a type keeps the name that it is written with.
autoapi_dirs, autoapi_follow_symlinks = ["../pacgym"], True
autoapi_root, autoapi_add_toctree_entry = "api", False
autoapi_options = ["members", "undoc-members", "imported-members", "show-inheritance"]
autoapi_member_order = "bysource"
python_use_unqualified_type_names = True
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
    """A link of a page at the root, as a page in docs/ would write it."""
    return "](" + (
        link[1].removeprefix("docs/") if link[1].startswith("docs/") else f"../{link[1]}"
    )


def with_navigation(app, page, source):
    if page in AT_THE_ROOT:
        app.env.note_dependency(path := ROOT / AT_THE_ROOT[page])
        source[0] = re.sub(r"\]\((?!\w+:|#)([^)]+)", from_docs, path.read_text(encoding="utf-8"))
    for name, file in AT_THE_ROOT.items():
        source[0] = source[0].replace(f"](../{file}", f"]({name}.md")
    if page == "index":
        for section in source[0].split("\n### ")[1:]:
            rows = re.findall(r"^\| \[(.+?)\]\((.+?)\.md\)", section, re.MULTILINE)
            entries = [f"{title} <{name}>" for title, name in rows]
            source[0] += toctree(entries, f":caption: {section.splitlines()[0]}")
    elif page == "reference":
        source[0] += toctree(["api/pacgym/index"]).replace(":hidden:", ":titlesonly:")
    elif Path(app.srcdir, page).is_dir():
        source[0] += toctree([f"{page}/*"])


def is_internal(app, kind, name, member, skipped, options):
    return name not in MODULES if kind in ("module", "package") else None


def short_type(app, env, reference, text):
    """A type is named without its module, which may be internal."""
    if reference.get("refdomain") == "py":
        return nodes.Text(reference["reftarget"].rpartition(".")[2])


def shorten_inherited(app, kind, name, member, options, lines):
    """The envs inherit long docstrings from Gymnasium, with headings of another markup."""
    if {"Args:", "Returns:", "Note:"} & set(lines):
        lines[lines.index("") :] = [""]


def with_keywords(app, kind, name, member, options, lines):
    """A command's keywords join its docstring as it is defined, which AutoAPI does not see."""
    command = getattr(pacgym, name.rpartition(".")[2], None)
    if kind == "function" and hasattr(command, "__signature__"):
        lines[:] = [*command.__doc__.splitlines(), ""]


def setup(app):
    app.connect("autodoc-process-docstring", with_keywords)
    app.connect("autodoc-process-docstring", shorten_inherited)
    app.connect("missing-reference", short_type)
    app.connect("autoapi-skip-member", is_internal)
    app.connect("source-read", with_navigation)
