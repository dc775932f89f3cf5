import re
import shutil
import subprocess
import sys
from pathlib import Path

import pyarrow.parquet as pq


def test_documentation_examples_run_as_one_script(apk, dex, tmp_path):
    page = (Path(__file__).parents[2] / "docs/python.md").read_text(encoding="utf-8")
    (tmp_path / "examples.py").write_text("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)))
    (tmp_path / "classes.dex").write_bytes(dex)
    (tmp_path / "apps").mkdir()
    shutil.copy(apk, tmp_path / "apps")
    subprocess.run([sys.executable, "examples.py"], cwd=tmp_path, check=True)
    assert pq.read_table(tmp_path / "urls").num_rows == 3
    assert pq.read_table(tmp_path / "summary")["classes"].to_pylist() == [2]
