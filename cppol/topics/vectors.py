"""Rows as unit vectors, so that rows about the same thing lie close. Nothing is downloaded."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import groupby
from typing import Any

import numpy as np
import scipy

from cppol.inputs.columns.values import Reals
from cppol.stats.results import Ints

_WIDTH = 128
_MOST_TERMS = 30_000
_KEYWORDS = 6
_UNSPACED = re.compile("[\u3040-\u30ff\u3400-\u9fff]")  # Chinese and Japanese put no space between words
# In Thai, Lao, Tibetan, Burmese and Khmer only a dictionary finds the words, so they give no keywords.
_UNBROKEN = re.compile("[\u0e00-\u109f\u1780-\u17ff]+")


def of_texts(texts: Sequence[str]) -> Reals:
    """TF-IDF of four-letter pieces, which forgive typos and endings. A blank text is 0."""
    from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer

    distinct, rows = np.unique(np.array([_plain(text) for text in texts], object), return_inverse=True)
    words = CountVectorizer(analyzer=str.split, dtype=np.float32)
    pieces = CountVectorizer(analyzer="char_wb", ngram_range=(4, 4), dtype=np.float32)
    try:
        # Cutting each distinct word once is several times faster than cutting each text.
        counts = words.fit_transform(distinct) @ pieces.fit_transform(words.get_feature_names_out())
    except ValueError:  # every text is blank
        return np.zeros((len(texts), 1), np.float32)
    texts_with = np.bincount(counts.indices)
    common = np.sort(
        np.argsort(-texts_with, kind="stable")[: max(_WIDTH, (texts_with > 1).sum())][:_MOST_TERMS]
    )
    return reduced(TfidfTransformer(sublinear_tf=True).fit_transform(counts[:, common]), _WIDTH)[rows]


def of_embeddings(embeddings: Sequence[Reals]) -> Reals:
    table = np.stack(embeddings)
    table /= max(float(table.max()), -float(table.min())) or 1
    table -= table.mean(axis=0)
    return reduced(table, _WIDTH)


def of_outputs(outputs: Sequence[Reals]) -> Reals:
    """From each row's best classes, over their values."""
    classes, values = np.stack(outputs, axis=1)
    rows = np.repeat(np.arange(len(classes)), classes.shape[1])
    table = scipy.sparse.csr_array(
        (values.ravel().astype(np.float32), (rows, classes.ravel().astype(np.int32)))
    )
    return reduced(table, _WIDTH)


def reduced(table: Any, width: int) -> Reals:
    """A dense or sparse table's rows in its main directions, at unit length."""
    from sklearn.preprocessing import normalize
    from sklearn.utils.extmath import randomized_svd

    if table.shape[1] > width:
        table = table @ randomized_svd(table, width, n_iter=3, random_state=0)[2].T
    return np.asarray(normalize(table if isinstance(table, np.ndarray) else table.toarray()), np.float32)


def keywords(texts: Sequence[str], groups: Sequence[Ints]) -> list[tuple[str, ...]]:
    """For each group of rows, the words that are common in it and rare in the other rows."""
    from sklearn.feature_extraction.text import CountVectorizer

    words = CountVectorizer(tokenizer=_words, token_pattern=None, stop_words="english", binary=True)
    try:
        table = words.fit_transform(map(_plain, texts))
    except ValueError:  # no text has a word
        return [() for _ in groups]
    names, overall, found = words.get_feature_names_out(), np.ravel(table.mean(axis=0)), []
    for rows in groups:
        counts = np.ravel(table[rows].sum(axis=0))
        within = counts / max(len(rows), 1)
        gain = within * np.log(np.maximum(within, 1e-9) / overall) * (counts >= min(2, len(rows)))
        found.append(tuple(names[at] for at in np.argsort(-gain, kind="stable")[:_KEYWORDS] if gain[at] > 0))
    return found


def _words(text: str) -> list[str]:
    """Runs of letters with their marks. A regular expression would end a Hindi word at each vowel sign."""
    runs = groupby(_UNBROKEN.sub(" ", text), _is_in_word)
    words = ("".join(letters) for inside, letters in runs if inside)
    return [word for word in words if word[0].isalpha() and (len(word) > 1 or _UNSPACED.match(word))]


def _is_in_word(character: str) -> bool:
    return character.isalpha() or character in "\u200c\u200d" or unicodedata.category(character)[0] == "M"


def _plain(text: str) -> str:
    """Without numbers, which mostly tell one customer from another."""
    return _UNSPACED.sub(r" \g<0> ", re.sub(r"\d+", " ", text.casefold()))
