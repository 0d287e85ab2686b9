"""Users' names must not steer the terminal that shows them."""


def printable(text: str) -> str:
    """The text with line breaks, escape codes and other control characters spelt out."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
