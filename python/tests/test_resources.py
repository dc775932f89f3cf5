from pathlib import Path

import pytest

import dexsmith

FIXTURE = Path(__file__).parents[2] / "crates/resources/tests/fixture/app.apk"


@pytest.fixture
def shop() -> dexsmith.App:
    return dexsmith.open(FIXTURE)


def test_show_resources_has_every_configuration(shop: dexsmith.App) -> None:
    [resource] = shop.show_resources("@string/sign_in")
    values = {value.config: value.value for value in resource.values}
    assert values == {"": "Sign in", "de": "Anmelden", "b+sr+Latn": "Prijava"}
    assert shop.show_resources(resource.id) == [resource]
    with pytest.raises(dexsmith.NotFoundError, match="sign_in"):
        shop.show_resources("@string/signin")


def test_lists_resources_and_files(shop: dexsmith.App) -> None:
    assert ("layout", "login") in [(resource.type, resource.name) for resource in shop.list_resources()]
    assert ("res/raw/notes.xml", 26) in [(file.name, file.size) for file in shop.list_files()]


def test_xml_has_names_unless_numeric(shop: dexsmith.App) -> None:
    assert 'app:edges="top|bottom"' in shop.show_xml("res/layout/login.xml")
    assert 'launchMode="singleTop"' in shop.manifest_xml()
    assert 'launchMode="1"' in shop.manifest_xml(numeric=True)


def test_find_follows_text_to_layouts(shop: dexsmith.App) -> None:
    matches = shop.find(text="SIGN IN", ignore_case=True)
    assert [match.item for match in matches if match.kind == "xml"] == [
        "res/layout/login.xml",
        "res/layout/main.xml",
    ]
    assert shop.find(text="SIGN IN") == []
    assert shop.find(resource="@id/ok")[0].item == "@id/ok"


def test_build_applies_edits_of_a_decoded_tree(shop: dexsmith.App, tmp_path: Path) -> None:
    assert shop.decode(tmp_path / "tree").resources == len(shop.list_resources())
    strings = tmp_path / "tree/res/values-de/strings.xml"
    strings.write_text(strings.read_text().replace("Anmelden", "Einloggen"))
    built = dexsmith.build(tmp_path / "tree")
    assert "Einloggen" in [value.value for value in built.show_resources("@string/sign_in")[0].values]
    strings.write_text(strings.read_text().replace("Einloggen", "@string/missing"))
    with pytest.raises(dexsmith.SourceError, match="@string/missing"):
        dexsmith.build(tmp_path / "tree")
