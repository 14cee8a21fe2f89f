"""Puts the stylesheets and the script into the page, and writes that as C."""
import base64
import hashlib
import sys
from pathlib import Path


def digest(text: str) -> str:
    return base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()


def c_array(name: str, text: str) -> str:
    # In octal, so that no escape runs into the next character.
    lines = ("".join(f"\\{byte:03o}" for byte in line) for line in text.encode().splitlines(True))
    return f'const char {name}[] =\n"' + '"\n"'.join(lines) + '";\n'


def main() -> None:
    page, script, *styles = (Path(path).read_text("utf-8") for path in sys.argv[1:-2])
    source, header = map(Path, sys.argv[-2:])
    style = "".join(styles)
    for name, text in {"STYLE_HASH": digest(style), "SCRIPT_HASH": digest(script),
                       "STYLE": style, "SCRIPT": script}.items():
        page = page.replace(f"@{name}@", text)
    parts = dict(zip(("page_before_data", "page_after_data"), page.split("@DATA@"), strict=True))
    header.write_text("".join(f"extern const char {name}[];\n" for name in parts))
    source.write_text("".join(c_array(name, text) for name, text in parts.items()))


if __name__ == "__main__":
    main()
