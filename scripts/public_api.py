#!/usr/bin/env python3
"""Compares the library's public API with tests/snapshots/api.txt.

It reads rustdoc's pages, the one stable output that shows re-exported items in full. It also
fails if a signature names a type that users cannot. HOMING_UPDATE_SNAPSHOTS=1 rewrites the copy.
"""

import difflib
import html
import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

TOP = Path(__file__).resolve().parent.parent
SNAPSHOT = TOP / "tests/snapshots/api.txt"

SIGNATURE = re.compile(
    r'<pre class="rust item-decl">(?P<declaration>.*?)</pre>'
    r'|<h3 class="code-header">(?P<impl>impl.*?)</h3>'
    r'|<section id="(?:method|associatedconstant)\.[^"]*" class="(?:method|associatedconstant)">'
    r'.*?<h4 class="code-header">(?P<member>.*?)</h4>',
    re.DOTALL,
)
# Users depend on these auto traits. The others follow private fields, and change with the compiler.
AUTO_TRAIT = re.compile(r" !?(Send|Sync) for ")
# The server derives these for its OpenAPI document. They are not promised.
OPENAPI_IMPL = re.compile(r"impl (To|Partial|Compose)Schema for ")
# A trait's page lists the inner crates' types that have it too, with no link.
INNER_IMPL = re.compile(r" for [A-Z][a-z]")
# Rustdoc does not link associated types, type parameters or the trait of schemars either.
NOT_LEAKS = {"Self", "Item", "Output", "Err", "Arguments", "Running", "JsonSchema"}


def document() -> Path:
    """Builds the pages, with a broken link as an error, and gives their folder."""
    metadata = subprocess.check_output(["cargo", "metadata", "--no-deps", "--format-version=1"])
    folder = Path(json.loads(metadata)["target_directory"]) / "doc/homing"
    # Rustdoc would link to any pages that an earlier build made for the inner crates.
    shutil.rmtree(folder.parent, ignore_errors=True)
    features = ["--no-default-features", "--features=agent,http,postgres"]
    subprocess.run(
        ["cargo", "doc", "--quiet", "--locked", "--lib", "--no-deps", *features],
        env=os.environ | {"RUSTDOCFLAGS": "-D warnings"},
        check=True,
    )
    return folder


def plain(markup: str) -> str:
    markup = re.sub(r"<summary.*?</summary>|<a [^>]*tooltip.*?</a>", "", markup, flags=re.DOTALL)
    markup = markup.replace("<div", " <div").replace("</div>", "\n")
    return html.unescape(re.sub(r"<[^>]*>", "", markup)).strip()


def one_line(markup: str) -> str:
    return " ".join(plain(markup).split()).replace("( ", "(").replace(", )", ")").rstrip(",")


def signatures(page: str) -> Iterator[tuple[str, str]]:
    """Each signature on a page, as markup and as text."""
    page = page.partition('id="blanket-implementations"')[0]
    own, _, automatic = page.partition('id="synthetic-implementations"')
    for match in SIGNATURE.finditer(own):
        if markup := match["declaration"]:
            yield markup, plain(markup)
        elif markup := match["impl"]:
            text = one_line(markup)
            if not OPENAPI_IMPL.match(text) and not INNER_IMPL.search(markup):
                yield markup, text
        elif (text := one_line(match["member"])).startswith("pub "):
            yield match["member"], f"    {text}"
    for match in SIGNATURE.finditer(automatic):
        if AUTO_TRAIT.search(text := one_line(match["impl"])):
            yield "", text


def leaks(markup: str) -> list[str]:
    """Rustdoc leaves a type of an inner crate unlinked, unless the library exports it."""
    unlinked = plain(re.sub(r"<a .*?</a>", "_", markup, flags=re.DOTALL))
    names = re.findall(r"(?:: |-> |[<(&\[]|dyn |impl )(?:'\w+ )?(?:mut )?([A-Z][a-z]\w+)", unlinked)
    return [name for name in names if name not in NOT_LEAKS]


def main() -> int:
    os.chdir(TOP)
    top = document()
    pages = sorted(top.rglob("*.*.html"), key=lambda page: (page.parent, page.name.split(".")[1]))
    items, leaked = [], set()
    for page in pages:
        found = list(signatures(page.read_text()))
        # A private module has only pages that lead to where its items are exported.
        if not found:
            continue
        module = "" if page.parent == top else f"// in homing::{page.parent.name}\n"
        items.append(module + "".join(f"{text}\n" for _, text in found))
        leaked |= {name for markup, _ in found for name in leaks(markup)}
    if leaked:
        print(f"the API names types that it does not export: {sorted(leaked)}", file=sys.stderr)
        return 1
    api = "\n".join(items)
    if os.environ.get("HOMING_UPDATE_SNAPSHOTS"):
        SNAPSHOT.write_text(api)
    kept = SNAPSHOT.read_text()
    if api == kept:
        return 0
    sys.stderr.writelines(difflib.unified_diff(kept.splitlines(True), api.splitlines(True)))
    print("the API differs; if no program breaks, set HOMING_UPDATE_SNAPSHOTS=1", file=sys.stderr)
    return 1


if __name__ == "__main__":
    sys.exit(main())
