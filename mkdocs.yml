site_name: river-catdrift
strict: true
validation:
  omitted_files: warn
  anchors: warn
theme:
  name: material
  font: false
  features: [navigation.sections, content.code.copy]
markdown_extensions: [footnotes, pymdownx.highlight, pymdownx.superfences]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_options: { warnings: false }
            show_root_heading: true
            show_source: false
            show_bases: false
            inherited_members: true
            merge_init_into_class: true
            filters: ["!^_"]
nav:
  - index.md
  - Tutorials: [tutorial-mqtt.md, tutorial-river.md]
  - Understanding it: [why.md, watch.md, catstream.md, methods.md, glossary.md]
  - In Python: [api.md, river.md, outliers.md, reference.md, processor.md, api-reference.md]
  - Files: [cli.md, files.md, times.md, long-logs.md, report.md, events.md]
  - The service:
      - mqtt.md
      - config.md
      - notifications.md
      - home-assistant.md
      - http.md
      - silence.md
      - corrections.md
      - history.md
      - state.md
      - scaling.md
  - Figures: [benchmarks.md, limits.md, papers.md, reproduction.md]
  - architecture.md
