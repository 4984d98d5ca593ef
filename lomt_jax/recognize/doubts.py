"""An unsure word in an image gets a wider and a tighter look, and what is still illegible is left out."""

from itertools import batched

from lomt_jax.data.alphabet import fold
from lomt_jax.geometry.outlines import enlarge
from lomt_jax.recognize.decoding import Reading
from lomt_jax.recognize.looks import UNSURE, Look
from lomt_jax.recognize.tokens import Mending, Word

MARGINS = ((0.25, 0.2), (0, -0.08))  # of the further looks: at the ends, and above and below, in heights
# Illegible is under both: a long address scores low as a whole, though each of its letters is plain.
LEGIBLE, LEGIBLE_LETTER = 0.2, 0.85
SURELY_FOUND = 0.91  # a detector's score at which a word stays, however it reads


def _voted(looks: list[Look]) -> Look:
    """The text with the highest mean score over all looks, as its surest look has it."""

    def support(look: Look) -> float:
        text = fold(look.reading.text)
        return sum(other.reading.score for other in looks if fold(other.reading.text) == text) / len(looks)

    best = max(looks, key=lambda look: (support(look), look.reading.score))
    return best._replace(reading=Reading(best.reading.text, support(best)))


def reconsidered(words: list[Word]) -> Mending:
    looks = (word.look for word in words)
    unsure = [k for k, look in enumerate(looks) if look.reading.score < UNSURE and not _is_other_script(look)]
    words, others = list(words), (yield [enlarge(words[k].outline, *m) for k in unsure for m in MARGINS])
    for k, own in zip(unsure, batched(others, len(MARGINS), strict=True)):
        # With a space, a look has reached a neighbour.
        voters = [words[k].look, *(look for look in own if " " not in look.reading.text)]
        words[k] = words[k]._replace(look=_voted(voters))
    return words


def _is_other_script(look: Look) -> bool:
    """What the frames leave over is the chance of a letter that the alphabet lacks."""
    return look.frames is not None and look.frames.sum(1).prod() < 0.5


def is_text(found_score: float, look: Look, reading: Reading) -> bool:
    """`reading` is the look's own, or a lexicon's, which may make sense of what is illegible without it."""
    text, score = look.reading
    is_legible = max(score, reading.score) >= min(LEGIBLE, LEGIBLE_LETTER ** len(text))
    return is_legible or found_score >= SURELY_FOUND or _is_other_script(look)
