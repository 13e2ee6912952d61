title: qcsynth
author: The qcsynth contributors
copyright: "2027"
only_build_toc_files: true
exclude_patterns: [_build, .*, "**/.*", build, dist, qcsynth, qcsynth-runs, tests, benchmarks, notebooks/runs]

# Outputs are committed, and nbval checks them. A cache would go stale when the package changes.
execute:
  execute_notebooks: "off"

bibtex_bibfiles: [book/references.bib]

parse:
  myst_enable_extensions: [dollarmath, colon_fence]

sphinx:
  local_extensions:
    repository_links: book
  config:
    # Jupyter Book's list without sphinx_thebe, which is unused and declares its script twice.
    extensions:
      [
        sphinx_togglebutton, sphinx_copybutton, myst_nb, jupyter_book, sphinx_external_toc,
        sphinx_comments, sphinx_design, sphinx_book_theme, sphinxcontrib.bibtex,
        sphinx.ext.autodoc, sphinx.ext.napoleon, sphinxarg.ext, sphinx-mathjax-offline,
        repository_links,
      ]
    autodoc_member_order: bysource
    autodoc_typehints: none
    html_css_files: [book.css]
    html_js_files: [book.js]
    html_static_path: [book/static]
    html_theme_options: {navbar_persistent: []}  # the sidebar has a search box
    myst_heading_anchors: 3
    napoleon_use_ivar: true
    nb_merge_streams: true
    nb_render_markdown_format: myst
    nitpick_ignore_regex: [["py:class", '(collections|pathlib|random)\..*|C']]  # outside the manual
