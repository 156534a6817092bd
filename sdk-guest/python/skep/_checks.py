"""Checks on what crosses the sandbox wall, where a wrong type would trap with no traceback."""


def text(value: object, what: str) -> str:
    if not isinstance(value, str):
        raise TypeError(f"{what} must be a str, not {type(value).__name__}")
    # A lone surrogate has no UTF-8 form.
    return value if value.isascii() else value.encode(errors="replace").decode()


def optional_text(value: object, what: str) -> str | None:
    return None if value is None else text(value, what)


def binary(value: object, what: str) -> bytes:
    if isinstance(value, str):
        return value.encode(errors="replace")
    if isinstance(value, bytes | bytearray | memoryview):
        return bytes(value)
    raise TypeError(f"{what} must be bytes or a str, not {type(value).__name__}")
