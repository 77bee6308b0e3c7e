"""The example in docs/extending.md, run as it is printed."""

import re

import pytest

from ..commands import LSTM, ROOT, SGD, logged, train


@pytest.fixture
def user_dir(tmp_path):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/extending.md").read_text(), re.DOTALL)
    (tmp_path / "my_plugin").mkdir()
    (tmp_path / "my_plugin" / "__init__.py").write_text("\n".join(blocks))
    return tmp_path / "my_plugin"


def test_a_users_own_proposal_and_reward(tiny_data, user_dir, tmp_path):
    flags = ["--user-dir", user_dir, "--criterion", "alpha_divergence", *LSTM, *SGD, "--no-save"]
    flags += [
        "--proposal",
        "word-dropout",
        "--reward",
        "chrf++",
        "--tau",
        "0.1",
        "--max-epoch",
        "2",
    ]
    output = train(tiny_data, tmp_path, *flags).stdout
    assert re.search("objective: --proposal word-dropout .* --reward chrf[+]", output)
    assert all(0.5 < epoch["reward"] < 0.99 for epoch in logged(output, "train"))
    first, second = logged(output, "valid")
    assert second["ppl"] < first["ppl"]
