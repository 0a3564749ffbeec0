site_name: jointwise
strict: true
use_directory_urls: false  # So that site/index.html opens from disk.
theme:
  name: material
  font: false
  features: [navigation.sections, content.code.copy]
extra_css: [site.css]
hooks: [tools/manual_reference.py]
markdown_extensions: [pymdownx.superfences, tables]
validation:
  omitted_files: warn
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            separate_signature: true
            filters: ["!^_"]
            docstring_options: {warn_missing_types: false}
nav:
  - Contents: README.md
  - Start:
      - start/install.md
      - start/tutorial-gait.md
      - start/tutorial-robots.md
      - start/from-opensim.md
      - start/from-pinocchio.md
  - People:
      - people/analyze.md
      - people/skeleton.md
      - people/clinical.md
      - people/batch.md
      - people/opensim-setups.md
      - people/laboratory.md
      - people/scaling.md
      - people/marker-fit.md
      - people/smoothing.md
      - people/uncertainty.md
      - people/diagnosis.md
      - people/residual-reduction.md
      - people/muscles.md
      - people/optimal-control.md
  - Robots:
      - robots/pose-ik.md
      - robots/differential-ik.md
      - robots/collision.md
      - robots/plan.md
      - robots/programs.md
      - robots/timing.md
      - robots/drives.md
      - robots/check.md
      - robots/retarget.md
      - robots/compare.md
  - Reference:
      - reference/commands.md
      - reference/settings.md
      - reference/findings.md
      - reference/library.md
      - reference/conventions.md
      - reference/methods.md
      - reference/contacts.md
      - reference/simulation.md
      - reference/formats-models.md
      - reference/formats-robots.md
      - reference/formats-tables.md
      - reference/formats-c3d.md
      - reference/limits.md
      - reference/validation.md
  - Contributing:
      - contributing/architecture.md
