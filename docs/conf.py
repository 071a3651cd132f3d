"""Sphinx settings. The gallery runs every example, and shows the figures that it draws."""

from pathlib import Path

from sklearn_anova_rkhs import __version__

ROOT = Path(__file__).resolve().parents[1]
FIGURES = str(ROOT / "output" / "gallery")
CITYCOVID = ROOT.parent / "shared" / "data" / "citycovid"
ARGUMENTS = {
    "citycovid.py": [str(CITYCOVID), "--figures", FIGURES],
    "salib_workflow.py": ["--figures", FIGURES],
    "two_stage_study.py": ["--figures", FIGURES],
}

project, release = "sklearn-anova-rkhs", __version__
extensions = ["myst_parser", "numpydoc", "sphinx.ext.autosummary", "sphinx_gallery.gen_gallery"]
html_theme, html_show_copyright = "furo", False
templates_path, exclude_patterns = ["_templates"], ["_templates"]
default_role = "code"
myst_heading_anchors = 3
autodoc_typehints = "none"  # the docstrings give them, with shapes
numpydoc_show_class_members = False

sphinx_gallery_conf = {
    "examples_dirs": "../examples",
    "gallery_dirs": "gallery",
    # CityCOVID's runs are not distributed, so without them its page shows the code alone.
    "filename_pattern": r"\.py" if CITYCOVID.is_dir() else r"(?<!citycovid)\.py",
    "reset_argv": lambda _, script: ARGUMENTS.get(Path(script["src_file"]).name, [FIGURES]),
    "within_subsection_order": "FileNameSortKey",
    "capture_repr": (),
    "download_all_examples": False,
    "write_computation_times": False,
}
suppress_warnings = ["config.cache"]  # Sphinx cannot pickle the function above
