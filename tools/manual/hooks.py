"""MkDocs hooks: the navigation of the reference, search without a server, and a check of the site."""

import json
import logging
from html.parser import HTMLParser
from itertools import groupby
from pathlib import Path
from urllib.parse import unquote, urlsplit

# Under `strict`, a warning fails the build.
log = logging.getLogger("mkdocs.manual")


def reference_pages(config):
    return json.loads(Path(config["docs_dir"], ".reference.json").read_text())


def on_config(config):
    """Adds the guides that mkdocs.yml does not place, then the reference."""
    guides = sorted(path.name for path in Path(config["docs_dir"]).glob("*.md"))
    unplaced = [name for name in guides if repr(name) not in repr(config["nav"])]
    if unplaced:
        config["nav"].append({"More": unplaced})
    packages = ["reference/index.md"]
    for package, pages in groupby(reference_pages(config), lambda page: page["package"]):
        paths = [page["path"] for page in pages]
        packages.append({package: paths if len(paths) > 1 else paths[0]})
    config["nav"].append({"Reference": packages})
    return config


def embed_search(site):
    """A page opened as a file may not fetch the index or the worker, so a script carries both."""
    worker = next(site.glob("assets/javascripts/workers/search.*.min.js")).read_text()
    index = (site / "search/search_index.json").read_text()
    (site / "search/embedded.js").write_text(
        f"var __search = {{ index: Promise.resolve({index}),\n"
        f"  worker: URL.createObjectURL(new Blob([{json.dumps(worker)}])) }};\n"
    )


class Page(HTMLParser):
    """The anchors of a page, where it links to, what it loads, and its text without spaces."""

    def __init__(self, path):
        super().__init__()
        self.anchors, self.links, self.resources, self.pieces = set(), [], [], []
        self.feed(path.read_text())
        self.text = "".join("".join(self.pieces).split())

    def handle_starttag(self, tag, attrs):
        attributes = dict(attrs)
        self.anchors.add(attributes.get("id"))
        target = attributes.get("href") or attributes.get("src")
        if target:
            (self.links if tag == "a" else self.resources).append(target)

    def handle_data(self, data):
        self.pieces.append(data)


def check_links(path, pages):
    page = pages[path]
    for target in page.links + page.resources:
        url = urlsplit(target)
        if url.scheme or url.netloc:
            if target in page.resources:
                log.warning("%s loads %s from the network", path, target)
            continue
        file = (path.parent / unquote(url.path)).resolve() if url.path else path
        if not file.exists() or url.fragment and url.fragment not in pages[file].anchors:
            log.warning("%s has a broken link to %s", path, target)


def on_post_build(config):
    site = Path(config["site_dir"]).resolve()
    embed_search(site)
    (site / "404.html").unlink()  # Its links start at the root of a server.
    pages = {path: Page(path) for path in site.rglob("*.html")}
    for path in pages:
        check_links(path, pages)
    for summary in reference_pages(config):
        shown = pages[(site / summary["path"]).with_suffix(".html")].text
        for text in summary["texts"]:
            if "".join(text.split()) not in shown:
                log.warning("%s does not show this as it is written: %s", summary["path"], text)
