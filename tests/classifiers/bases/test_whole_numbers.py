import numpy as np
import pytest

from shortlist.classifiers.bases.encoding import unit_length
from shortlist.classifiers.bases.imitation import Imitation
from shortlist.classifiers.bases.products import WideProduct


@pytest.mark.parametrize("largest", [0, 63, 64, 2**15, 2**23])
def test_a_wide_product_is_exact(largest):
    random = np.random.default_rng(largest)
    matrix = random.integers(-largest, largest + 1, (3000, 5))
    rows = random.integers(0, 2**16, (4, 3000))
    matrix[:, 0], matrix[:, 1], rows[0] = largest, -largest, 2**16 - 1

    assert (WideProduct(matrix)(rows.astype(np.uint16)) == rows @ matrix).all()


def test_an_imitation_guesses_the_vectors_of_new_texts_alike_in_any_batch():
    random = np.random.default_rng(0)
    tokens = random.integers(0, 200, (4100, 6)).tolist()
    words, layers = (
        unit_length(table[tokens].sum(axis=1))[:, None]
        for table in random.normal(size=(2, 200, 32)).astype(np.float32)
    )
    imitation = Imitation.fit(tokens[:4000], words[:4000], layers[:4000])

    guessed = imitation.beside(tokens[4000:], words[4000:])

    assert (guessed[:, 1] * layers[4000:, 0]).sum(axis=1).mean() > 0.95
    assert (imitation.beside(tokens[4050:4051], words[4050:4051]) == guessed[50]).all()
    assert Imitation.fit(tokens[:500], words[:500], layers[:500]) is None
