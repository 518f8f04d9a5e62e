"""Keywords are whole words, or none."""

import numpy as np
import pytest

from cppol.topics.vectors import keywords


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("मुझे रिफ़ंड चाहिए।", {"मुझे", "रिफ़ंड", "चाहिए"}),
        ("பணத்தைத் திருப்பித் தாருங்கள்", {"பணத்தைத்", "திருப்பித்", "தாருங்கள்"}),
        ("ฉันต้องการคืนเงิน bitcoin", {"bitcoin"}),
        ("the crypto-wallet, 42 times ❤️", {"crypto", "wallet", "times"}),
    ],
)
def test_a_keyword_is_a_whole_word(text, words):
    assert set(keywords([text] * 3 + ["lost card"] * 3, [np.arange(3)])[0]) == words
