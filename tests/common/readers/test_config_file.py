import pytest

from common.config import load_config
from common.errors import PaspError
from common.readers.config_file import MAX_CONFIG_CHARS


@pytest.mark.parametrize("line_end", ["\r\n", "\r"])
def test_settings_load_as_notepad_saves_them(home, line_end):
    lines = ["seed = 3", "# 我们的设置", "[api]", "max_body_bytes = 2048"]
    (home / "config.toml").write_bytes(line_end.join(lines).encode("utf-8-sig"))
    config = load_config()
    assert (config.seed, config.api.max_body_bytes) == (3, 2048)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("# 设置".encode("gb18030"), "Save it as UTF-8"),
        ("seed = 3".encode("utf-16"), "Save it as UTF-8"),
        ("\napi_key = “abc”".encode(), "line 2.*straight quotation marks"),
        (b"a = " + b"[" * 5000, "nested over 32"),
        (b"a" + b".a" * 32 + b" = 1", "nested over 32"),
        (b"#" * (MAX_CONFIG_CHARS + 1), "over 200,000 characters"),
    ],
    ids=["gb18030", "utf-16", "curly quotes", "deep array", "deep key", "long"],
)
def test_an_unreadable_file_is_explained(home, content, message):
    (home / "config.toml").write_bytes(content)
    with pytest.raises(PaspError, match=f"config.toml.*{message}"):
        load_config()
