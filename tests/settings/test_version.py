import re
import tomllib

from tests.support.project import REPOSITORY


def test_the_collection_and_the_changelog_have_the_packages_version():
    version = tomllib.loads((REPOSITORY / "Cargo.toml").read_text())["package"]["version"]
    galaxy = (REPOSITORY / "python/ansible_collections/myelin/core/galaxy.yml").read_text()
    assert re.findall(r"^version: (.*)", galaxy, re.M) == [version]
    assert re.findall(r"^## (.*)", (REPOSITORY / "CHANGELOG.md").read_text(), re.M)[0] == version
