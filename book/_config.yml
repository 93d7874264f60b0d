# `nmtlib run` adds the study's page, chapters/ and _toc.yml to a copy of this folder, and builds that.
title: nmtlib
author: nmtlib
copyright: ""
only_build_toc_files: true
execute:
  execute_notebooks: "off"
html:
  home_page_in_navbar: false # The theme would put the study's title there unescaped.
bibtex_bibfiles: [references.bib]
parse:
  myst_enable_extensions: [amsmath, attrs_inline, colon_fence, deflist, dollarmath]
sphinx:
  config:
    # Jupyter Book's own list has Thebe, whose script fails on every page and needs a network.
    extensions:
      - myst_nb
      - jupyter_book
      - sphinx_book_theme
      - sphinx_comments
      - sphinx_copybutton
      - sphinx_external_toc
      - sphinx_togglebutton
      - sphinxcontrib.bibtex
      - nmtlib.studies.directives
      - nmtlib.reference.pages
    myst_disable_syntax: [html_block, html_inline] # Tags in prose stay text.
    myst_heading_anchors: 3
    myst_dmath_allow_digits: true
    bibtex_reference_style: author_year
    bibtex_default_style: plain
    nb_merge_streams: true
    nb_code_prompt_show: Show the code
    nb_code_prompt_hide: Hide the code
    smartquotes: false # Quotes and dashes, as in --out, stay as typed.
    html_show_copyright: false
    # A study's description may have any headings.
    suppress_warnings: [myst.domains, myst.header]
