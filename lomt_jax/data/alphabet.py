"""The symbols that a reader knows, and the forms in which texts are compared."""

import re
import string
import unicodedata

from lomt_jax.errors import InputError

CURRENCIES = "$€£¥¢₹"
_ACCENTED = "àáâãäåæçèéêëìíîïðñòóôõöøùúûüýþÿāăąćčďđēėęěğģīįķĺļľłńņňőœŕřśşšťūůűųźżžșț"
PRINTABLE = string.digits + string.ascii_letters + string.punctuation + " "
DEFAULT_ALPHABET = PRINTABLE + CURRENCIES[1:] + "°§ßıİ" + _ACCENTED + _ACCENTED.upper()
ALIKE_IN_CASE = "cosvwxz"
X_HEIGHT = ALIKE_IN_CASE + "aemnru"
SYMMETRIC = frozenset("01689.,-:/ HINOSXZlosxz")  # upside down, these are themselves or each other
# Weights and run folders of format 1 store no alphabet, and have this one.
FORMAT_1_ALPHABET = string.digits + string.ascii_uppercase + string.ascii_lowercase + "'-.,&:/!?"

_TYPOGRAPHY = str.maketrans("‘’“”–—−", "''\"\"---")
_PLAIN_LETTERS = str.maketrans("łøđðı", "loddi")  # Unicode gives these no accent to take off
_NOT_ALPHANUMERIC = re.compile(r"[\W_]")


def as_typed(text: str, alphabet: str) -> str:
    """Accents joined to their letters, and plain quotes and dashes unless the alphabet has the others."""
    text = " ".join(unicodedata.normalize("NFC", text).split())
    return "".join(c if c in alphabet else c.translate(_TYPOGRAPHY) for c in text)


def fold(text: str) -> str:
    """Lower case without accents or punctuation: the form in which readings are compared."""
    return _NOT_ALPHANUMERIC.sub("", unicodedata.normalize("NFKD", text).casefold()).translate(_PLAIN_LETTERS)


def alphabet_of(text: str) -> str:
    """Each of the text's characters once. Line ends and tabs only lay it out."""
    alphabet = "".join(dict.fromkeys(re.sub(r"[\r\n\t]", "", unicodedata.normalize("NFC", text))))
    if not alphabet.strip():
        raise InputError("the alphabet is empty")
    return alphabet
