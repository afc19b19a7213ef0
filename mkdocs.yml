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
  - Start:
      - index.md
      - install.md
      - first-model.md
      - repl.md
      - notebooks.md
      - from-torch7.md
      - rocks.md
      - from-pytorch.md
      - glossary.md
  - Models:
      - tensors.md
      - autograd.md
      - numbers.md
      - modules.md
      - containers.md
      - criterions.md
      - nngraph.md
      - writing-a-layer.md
      - optim.md
      - distributions.md
      - precision.md
  - Data and files:
      - data.md
      - vision.md
      - image.md
      - plots.md
      - tensorboard.md
      - files.md
      - safetensors.md
      - other-files.md
      - onnx.md
      - pretrained.md
      - hdf5.md
      - caffe.md
  - Text:
      - transformers.md
      - tokenizers.md
      - chat-templates.md
  - Speed:
      - graph.md
      - cuda.md
      - distributed.md
      - large-models.md
      - performance.md
  - Internals:
      - architecture.md
      - extending-th.md
      - reliability.md
      - testing.md
