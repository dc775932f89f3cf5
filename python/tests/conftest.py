import pytest
from support import SMALI, write_apk

import dexsmith


@pytest.fixture(scope="session", autouse=True)
def isolated_home(tmp_path_factory):
    """Redirects the home directory, so that signing does not create a debug key in the user's."""
    directory = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        for name in [
            "HOME",
            "USERPROFILE",
            "APPDATA",
            "XDG_CONFIG_HOME",
            "XDG_DATA_HOME",
            "ANDROID_USER_HOME",
        ]:
            patch.setenv(name, str(directory))
        yield directory


@pytest.fixture(scope="session")
def dex():
    return dexsmith.assemble(SMALI).to_bytes()


@pytest.fixture
def app(dex):
    return dexsmith.open(dex)


@pytest.fixture
def apk(dex, tmp_path):
    return write_apk(tmp_path / "app.apk", dex)
