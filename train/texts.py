"""What rendered strips say: words, numbers, prices and addresses, of about a given length."""

import string
import unicodedata
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from lomt_jax.data.alphabet import CURRENCIES, PRINTABLE
from lomt_jax.data.lettering import pick, random_word

# Letters that look like no Latin one, and those that fill a word between them.
_OTHER_SCRIPTS = (
    ("бгджзийлпфцчшщыьэюя", "аеокмнрст"),
    ("βγδζθλμξπσφψω", "αειορτ"),
    ("אבגדהחכלמעפצקשת", "וינר"),
    ("աբգդզթժխծկձճշչպջվփ", "ոսր"),
    ("的一是不了人我在有他这中大来上国个到说们为子和你地出道也时年店路口市电公司", "安全天"),
)
_LOW_FIRST, _LOW_OTHERS = "ccoosssuvwwxz", "aaaceeeemnnoorrssuvwxz"  # by how common they are
_WRAPPERS = ("()", "()", "[]", '""', "''", "<>", "{}", "**")
_SUFFIXES = ("com", "com", "org", "net", "de", "co.uk", "io", "edu", "fr")
_EXTENSIONS = ("txt", "pdf", "jpg", "py", "html", "csv")


def _digits(rng: np.random.Generator, count: int) -> str:
    digits = rng.integers(0, 10, max(count, 1))
    if rng.random() < 0.3:  # runs of one digit are what CTC drops
        digits[rng.random(len(digits)) < 0.65] = pick(rng, (0, 0, 1, int(digits[0])))
    return "".join(map(str, digits))


def _amount(rng: np.random.Generator, length: int) -> str:
    before = pick(rng, ("", "", "", "", "-", "-", "-", "+", "$", "$", "€", "£", "#", pick(rng, CURRENCIES)))
    after = "" if before else pick(rng, ("", "", "", "%", "%", "€", "°", "kg", "x"))
    length -= len(before + after)
    point, grouping = ".," if rng.random() < 0.8 else ",."
    decimals = min(pick(rng, (0, 0, 1, 2, 2, 2, 3)), length - 2)
    fraction = point + _digits(rng, decimals) if decimals > 0 else ""
    whole = _digits(rng, length - len(fraction))
    if rng.random() < 0.5:
        whole = f"{int(whole):,}".replace(",", grouping)
    return before + whole + fraction + after


def _grouped(rng: np.random.Generator, length: int) -> str:
    """A date, a time or a telephone number."""
    symbols = list(_digits(rng, length))
    step, mark = int(rng.integers(3, 6)), pick(rng, "---..://  ")
    for place in range(rng.integers(1, 4), length - 1, step):
        symbols[place] = mark
    return "".join(symbols)


class Texts:
    def __init__(self, vocabulary: Sequence[str], alphabet: str) -> None:
        self.alphabet, self.known = alphabet, frozenset(alphabet)
        self.symbols = alphabet.replace(" ", "")
        self.words: dict[int, list[str]] = defaultdict(list)  # by length
        for word in vocabulary:
            if self.known.issuperset(word):
                self.words[len(word)].append(word)
        self.accents: dict[str, str] = defaultdict(str)  # the letters that each plain one may stand for
        for letter in alphabet:
            if letter.isalpha() and not letter.isascii():
                base = unicodedata.normalize("NFD", letter)[0]
                self.accents[base if base.isascii() else "E" if letter.isupper() else "e"] += letter
        self.other_scripts = [pair for pair in _OTHER_SCRIPTS if not self.known.intersection(pair[0])]

    def __call__(self, rng: np.random.Generator, length: int) -> str:
        """Only the alphabet's symbols, whatever it holds."""
        if length == 1:
            return pick(rng, self.symbols if rng.random() < 0.15 else self._usual_characters())
        shares = {
            self._low_word: 0.3 / length,
            self._word: 0.5,
            self._accented: 0.17,
            self._punctuated: 0.08,
            self._code: 0.05,
            _amount: 0.14,
            _grouped: 0.05,
            self._phrase: 0.04 * length / 3,
            self._address: 0.03 * max(length - 7, 0),
        }
        weights = np.cumsum(list(shares.values()))
        text = list(shares)[np.searchsorted(weights, rng.uniform(0, weights[-1]))](rng, length)
        return "".join(c if c in self.known else pick(rng, self.symbols) for c in text).strip()

    def foreign(self, rng: np.random.Generator, length: int) -> str:
        """A word in a script that the alphabet lacks."""
        telling, others = pick(rng, self.other_scripts)
        count = max(length // 2 if unicodedata.east_asian_width(telling[0]) == "W" else length, 2)
        word = "".join(pick(rng, telling if k % 2 else telling + 3 * others) for k in range(count))
        return pick(rng, (word, word.upper(), word.capitalize()))

    def _usual_characters(self) -> Sequence[str]:
        return [c for c in string.ascii_letters + 2 * string.digits if c in self.known] or self.symbols

    def _lower_word(self, rng: np.random.Generator, length: int) -> str:
        if self.words.get(length) and rng.random() < 0.93:
            return pick(rng, self.words[length]).lower()
        if length > 9:
            return self._lower_word(rng, length // 2) + self._lower_word(rng, length - length // 2)
        return "".join(random_word(rng) for _ in range(length))[: max(length, 1)].lower()

    def _word(self, rng: np.random.Generator, length: int) -> str:
        word = self._lower_word(rng, length)
        return pick(rng, (word.replace("ß", "ẞ").upper().replace("ẞ", "SS"), word.capitalize(), word))

    def _low_word(self, rng: np.random.Generator, length: int) -> str:
        """It fills its strip as capitals do, and only its first letter's height tells that letter's case."""
        word = pick(rng, _LOW_FIRST) + "".join(pick(rng, _LOW_OTHERS) for _ in range(length - 1))
        return pick(rng, (word, word, word.capitalize()))

    def _accented(self, rng: np.random.Generator, length: int) -> str:
        return "".join(
            pick(rng, self.accents[c]) if c in self.accents and rng.random() < 0.35 else c
            for c in self._word(rng, length)
        )

    def _punctuated(self, rng: np.random.Generator, length: int) -> str:
        if length > 2 and rng.random() < 0.3:
            return pick(rng, (self._word, _amount))(rng, length - 2).join(pick(rng, _WRAPPERS))
        word, place = self._word(rng, length - 1), rng.integers(length)
        if rng.random() < 0.55:
            return word + pick(rng, "..,,::;!?)")
        return word[:place] + pick(rng, string.punctuation + "--''&/(") + word[place:]

    def _code(self, rng: np.random.Generator, length: int) -> str:
        pool = pick(rng, (string.ascii_uppercase + 2 * string.digits, PRINTABLE[:62], self.symbols))
        return "".join(pick(rng, pool) for _ in range(length))

    def _phrase(self, rng: np.random.Generator, length: int) -> str:
        words = []
        while length > 0:
            size = min(int(rng.integers(1, 9)), length)
            words.append(_amount(rng, size) if rng.random() < 0.12 else self._lower_word(rng, size))
            length -= len(words[-1]) + 1
        return pick(rng, (str.lower, str.capitalize, str.title, str.upper))(" ".join(words))

    def _address(self, rng: np.random.Generator, length: int) -> str:
        form = pick(rng, ("{}@{}.S", "{}@{}.S", "www.{}{}.S", "{}_{}.X", "{}_{}.X", "{}.S/{}", "{}-{}.S"))
        if length > 15 and rng.random() < 0.5:
            form = pick(rng, ("https://{}.S/{}", "http://www.{}{}.S", "{}.{}@mail.S", "{}.S/?{}=1"))
        form = form.replace("S", pick(rng, _SUFFIXES)).replace("X", pick(rng, _EXTENSIONS))
        room = max(length - len(form) + 4, 2)
        return form.format(self._lower_word(rng, room // 2), self._lower_word(rng, room - room // 2))
