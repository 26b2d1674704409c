site_name: skysift
site_description: Sift astronomical surveys with neural networks

theme:
  name: material
  font: false # system fonts, so that the site works offline
  palette:
    primary: blue grey
  features:
    - content.code.copy
    - navigation.sections

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_options:
              warnings: false
            docstring_section_style: list
            heading_level: 3
            show_source: false
            show_root_toc_entry: false

nav:
  - index.md
  - Planets:
      - planets.md
      - velocity-files.md
      - planets-reports.md
      - planets-thesis.md
  - Spectra:
      - stars.md
      - rare.md
      - atlas.md
      - spectra.md
  - Pulsars:
      - pulsars.md
  - Every job:
      - scale.md
      - tables.md
      - api.md
  - Evidence:
      - benchmarks.md
      - papers.md
  - Contributing:
      - architecture.md

# Reached from the pages above.
not_in_nav: |
  /benchmarks/
  /models/
