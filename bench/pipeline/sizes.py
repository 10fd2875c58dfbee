"""The sizes of generated datasets."""

from typing import NamedTuple


class DatasetSize(NamedTuple):
    film_count: int
    user_count: int
    rating_count: int
    word_count: int
    # The standard deviation of the logarithm of a film's rating count.
    popularity_sigma: float = 2.1
    # Multiplies the share of topic words, which must be higher for short texts to form clusters.
    topic_weight: float = 1.0

    @staticmethod
    def from_film_count(film_count: int) -> "DatasetSize":
        """Returns a sparse catalogue, with 27 ratings and 80 words a film and 54 ratings a user."""
        return DatasetSize(
            film_count, film_count // 2, 27 * film_count, 80 * film_count, topic_weight=2.5
        )

    @staticmethod
    def parse(text: str) -> "DatasetSize":
        """Parses a key of `NAMED_SIZES`, or `FILMS,USERS,RATINGS,WORDS`."""
        return NAMED_SIZES.get(text) or DatasetSize(*map(int, text.split(",")))


NAMED_SIZES = {
    "tiny": DatasetSize(300, 1_000, 40_000, 100_000),
    "ml-1m": DatasetSize(3_883, 6_040, 1_000_209, 3_300_000),
    "ml-10m": DatasetSize(10_681, 71_567, 10_000_054, 9_200_000),
    "ml-32m": DatasetSize(87_585, 200_948, 32_000_204, 30_000_000, popularity_sigma=3.26),
    "10k": DatasetSize.from_film_count(10_000),
    "100k": DatasetSize.from_film_count(100_000),
    "1000k": DatasetSize.from_film_count(1_000_000),
}
