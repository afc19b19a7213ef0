# `make docs` builds this site, from the copy of docs/ and the reference that
# tools/manual/generate.lua writes.
site_name: Moonflow
docs_dir: build/manual
site_dir: build/docs
use_directory_urls: false
strict: true
hooks: [tools/manual/hooks.py]

theme:
  name: material
  custom_dir: tools/manual/theme
  font: false
  palette: { primary: indigo }
  features: [navigation.tabs, navigation.indexes]

plugins:
  - search: { separator: '[\s\-.:,()]+' }

markdown_extensions:
  - attr_list
  - tables
  - toc: { permalink: true }
  - pymdownx.highlight
  - pymdownx.superfences

nav:
  - Guides:
      - index.md
      - install.md
      - first-model.md
      - repl.md
      - tensors.md
      - autograd.md
      - numbers.md
      - graph.md
      - from-torch7.md
      - rocks.md
      - from-pytorch.md
      - writing-a-layer.md
      - extending-th.md
      - architecture.md
      - performance.md
      - reliability.md
  - Topics:
      - functions.md
      - blocks.md
      - optim.md
      - data.md
      - distributed.md
      - vision.md
      - cuda.md
      - files.md
      - safetensors.md
      - pretrained.md
      - hdf5.md
      - caffe.md
      - image.md
      - plots.md
      - nngraph.md
