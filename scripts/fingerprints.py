"""Collect the fingerprints of what Myelin's patches rely on, from every published release in the supported series.

Each body that is new is shown as a difference from the release before. Read those against the patches that rely on
them, then run again with --accept.
"""

import argparse
import ast
import difflib
import json
import re
import subprocess
import sys
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from ansible_myelin import _install
from ansible_myelin._ansible.compat import support
from ansible_myelin._ansible.controller import configuration
from ansible_myelin._mitogen import support as mitogen_support
from ansible_myelin._patching import fingerprints, releases

ROOT = Path(__file__).parents[1]
DOWNLOADS = ROOT / "build" / "releases"
KNOWN = ROOT / "python" / "ansible_myelin" / "_patching" / "known"
PIP = [sys.executable, "-m", "pip", "--disable-pip-version-check"]
# The first release of each that is supported, and the last series.
SUPPORTED = {
    "ansible-core": ((*support.OLDEST, 0), support.NEWEST),
    "jinja2": ((3, 0, 0), (3, 1)),
    "mitogen": (mitogen_support.OLDEST, mitogen_support.OLDEST[:2]),
}
# Bodies that were read and do not suit, by the first release that does. They are never recorded.
SUITED_FROM = {
    # It reads which hosts have completed each role, which workers are not sent.
    "ansible.vars.manager:VariableManager.get_vars": (2, 16, 3),
    # Its refusal does not say whether a filter has run.
    "jinja2.nodes:_FilterTestCommon.as_const": (3, 0, 2),
}

Version = tuple[int, ...]


def dotted(version: Version) -> str:
    return ".".join(map(str, version))


def published(distribution: str) -> list[Version]:
    listing = subprocess.check_output([*PIP, "index", "versions", distribution, "--ignore-requires-python"], text=True)
    versions = {tuple(map(int, text.split("."))) for text in re.findall(r"\b\d+\.\d+\.\d+(?=,|$)", listing, re.M)}
    first, last = SUPPORTED[distribution]
    return sorted(version for version in versions if version >= first and version[:2] <= last)


def wheel_of(distribution: str, version: Version) -> Path:
    folder = DOWNLOADS / f"{distribution}-{dotted(version)}"
    if not any(folder.glob("*.whl")):
        options = ["--quiet", "--no-deps", "--only-binary=:all:", "--ignore-requires-python", f"--dest={folder}"]
        subprocess.run([*PIP, "download", *options, f"{distribution}=={dotted(version)}"], check=True)
    return next(folder.glob("*.whl"))


def source_in(wheel: zipfile.ZipFile, module: str) -> bytes:
    stem = module.replace(".", "/")
    return b"".join(wheel.read(name) for name in (f"{stem}.py", f"{stem}/__init__.py") if name in wheel.NameToInfo)


def relied_on(distribution: str) -> dict[str, dict[str, list[str]]]:
    """By module and function: the names of the sets that rely on it."""
    found: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for patch_set in (*_install.ansible_patch_sets(), *_install.mitogen_patch_sets()):
        for module, _, path in (target.partition(":") for target in patch_set.relies_on):
            if releases.PROJECTS[module.partition(".")[0]][0] == distribution:
                found[module][path].append(patch_set.name)
    return found


def text_of(tree: ast.AST, path: str) -> list[str]:
    lines = []
    for definition in fingerprints.definitions(tree, path):
        for node in ast.walk(definition):
            if isinstance(node, ast.FunctionDef | ast.ClassDef) and ast.get_docstring(node):
                node.body = node.body[1:] or [ast.Pass()]
        lines += ast.unparse(definition).splitlines()
    return lines


def collect(distribution: str, collected: dict[Path, Any]) -> Iterator[str]:
    """Fill in `collected`, by file, and describe each body that the files on disk do not have."""
    wanted, versions = relied_on(distribution), published(distribution)
    with ThreadPoolExecutor(4) as pool:
        wheels = list(pool.map(lambda version: wheel_of(distribution, version), versions))
    last_text: dict[str, list[str]] = {}
    for version, path in zip(versions, wheels, strict=True):
        file = KNOWN / Path(fingerprints.file_for(distribution, version[:2])).name
        accepted = json.loads(file.read_text())["modules"] if file.exists() else {}
        series = collected.setdefault(file, {"format_version": 1, "modules": {}})
        series["newest"] = dotted(version)
        with zipfile.ZipFile(path) as wheel:
            sources = {module: source_in(wheel, module) for module in wanted}
        for module, source in sources.items():
            entry = series["modules"].setdefault(module, {"files": [], "functions": {}})
            if fingerprints.digest(source) in entry["files"]:
                continue
            unsuited = {name for name in wanted[module] if version < SUITED_FROM.get(f"{module}:{name}", ())}
            entry["files"] += [] if unsuited else [fingerprints.digest(source)]
            tree = ast.parse(source)
            for name, users in wanted[module].items():
                seen, found = entry["functions"].setdefault(name, []), fingerprints.fingerprint(tree, name)
                before, now = last_text.get(f"{module}:{name}", []), text_of(tree, name)
                last_text[f"{module}:{name}"] = now
                if found in seen or name in unsuited:
                    continue
                seen.append(found)
                if found not in accepted.get(module, {}).get("functions", {}).get(name, ()) and before != now:
                    heading = f"=== {module}.{name} in {distribution} {dotted(version)}, for {', '.join(users)}"
                    yield "\n".join([heading, *list(difflib.unified_diff(before, now, lineterm="", n=2))[2:]])


def written(series: dict[str, Any]) -> str:
    """With one list on each line, so that a new release makes a small difference."""
    text = json.dumps(series, indent=1, sort_keys=True)
    return re.sub(r"\[[^\]]*\]", lambda match: json.dumps(json.loads(match[0])), text) + "\n"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--accept", action="store_true", help="record the bodies as read")
    accept = parser.parse_args().accept
    configuration.start_plugin_loader()
    collected: dict[Path, Any] = {}
    for distribution in SUPPORTED:
        for difference in collect(distribution, collected):
            print(difference, flush=True)
    outdated = [file for file, series in collected.items() if not file.exists() or file.read_text() != written(series)]
    if outdated and not accept:
        print(f"Out of date: {', '.join(file.name for file in outdated)}. After reading: make fingerprints ACCEPT=1")
        return 1
    for file in outdated:
        file.write_text(written(collected[file]))
    print(f"{len(collected)} series are recorded.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
