"""An unsure word in an image gets a wider look, and what is still illegible is left out."""

from lomt_jax.data.alphabet import fold
from lomt_jax.geometry.outlines import enlarge
from lomt_jax.recognize.decoding import Reading
from lomt_jax.recognize.looks import UNSURE, Look
from lomt_jax.recognize.tokens import Mending, Word

WIDER = (0.25, 0.2)  # at the ends, and above and below, in heights
# Illegible is under both: a long address scores low as a whole, though each of its letters is plain.
LEGIBLE, LEGIBLE_LETTER = 0.2, 0.85
SURELY_FOUND = 0.91  # a detector's score at which a word stays, however it reads


def _voted(first: Look, second: Look) -> Look:
    """The surer look, with the mean of what the two give its text."""
    worse, better = sorted((second, first), key=lambda look: look.reading.score)
    text, score = better.reading
    support = worse.reading.score if fold(worse.reading.text) == fold(text) else 0
    return better._replace(reading=Reading(text, (score + support) / 2))


def reconsidered(words: list[Word]) -> Mending:
    looks = (word.look for word in words)
    unsure = [k for k, look in enumerate(looks) if look.reading.score < UNSURE and not _is_other_script(look)]
    words = list(words)
    for k, look in zip(unsure, (yield [enlarge(words[k].outline, *WIDER) for k in unsure])):
        # With a space, the wider look has reached a neighbour.
        if " " not in look.reading.text:
            words[k] = words[k]._replace(look=_voted(words[k].look, look))
    return words


def _is_other_script(look: Look) -> bool:
    """What the frames leave over is the chance of a letter that the alphabet lacks."""
    return look.frames is not None and look.frames.sum(1).prod() < 0.5


def is_text(found_score: float, look: Look, reading: Reading) -> bool:
    """`reading` is the look's own, or a lexicon's, which may make sense of what is illegible without it."""
    text, score = look.reading
    is_legible = max(score, reading.score) >= min(LEGIBLE, LEGIBLE_LETTER ** len(text))
    return is_legible or found_score >= SURELY_FOUND or _is_other_script(look)
