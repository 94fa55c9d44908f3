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
  - Home: index.md
  - Tutorials: [tutorial-mqtt.md, tutorial-river.md]
  - How-to:
      - why.md
      - Watch devices:
          - mqtt.md
          - notifications.md
          - home-assistant.md
          - http.md
          - config.md
          - corrections.md
          - history.md
          - scaling.md
      - Look at files: [files.md, times.md, long-logs.md, report.md]
      - Use it in Python: [methods.md, api.md, river.md, outliers.md, reference.md, processor.md]
  - Reference: [cli.md, events.md, payloads.md, state.md, limits.md, api-reference.md, glossary.md]
  - Background: [catstream.md, watch.md, silence.md, benchmarks.md]
  - For researchers: [papers.md, reproduction.md]
  - architecture.md
