"""Serving the files of npm's packages from a test's site."""

import mimetypes

from . import ROOT
from .node import install_packages


def serve_package(site, *folders):
    """Each folder of node_modules appears under the same path on the site."""
    install_packages()
    modules = ROOT / "node_modules"

    def send(handler):
        path = modules / handler.path.split("?")[0].lstrip("/")
        kind = mimetypes.guess_type(path)[0] or "application/octet-stream"
        handler.reply(path.read_bytes(), headers={"Content-Type": f"{kind}; charset=utf-8"})

    for folder in folders:
        for path in (modules / folder).rglob("*"):
            site.pages[f"/{path.relative_to(modules)}"] = send
