"""Generates a MovieLens directory and records, with distributions like those of the real datasets.

Films, users and words are associated with topics, so that the similarity graphs have clusters.

Usage: generate.py SIZE OUTPUT_DIRECTORY
"""

import json
import sys
from enum import IntEnum
from pathlib import Path

import numpy as np
import polars as pl
from numpy.random import Generator
from numpy.typing import NDArray
from sizes import DatasetSize

IntArray = NDArray[np.int64]

GENRES = (
    "Drama Comedy Thriller Romance Action Crime Adventure Horror Sci-Fi Fantasy Children War "
    "Mystery Documentary Musical Animation Western Film-Noir"
).split()
MPAA_PROBABILITIES = {"R": 0.3, "PG-13": 0.14, "PG": 0.13, "G": 0.04, "NC-17": 0.005, None: 0.385}
# Stop words that precede a noun, and other stop words, in descending frequency.
NOUN_MARKERS = "the a his her their of in with".split()
STOP_WORDS = "and to is he that she but who they as for by on when has from after into".split()
SUFFIXES = ["", "s", "ed", "ing"]
SYLLABLES = [onset + vowel for onset in "bdfgklmnprstvz" for vowel in "aiou"]
# A larger catalogue has more topics.
MIN_TOPIC_COUNT = 240
FILMS_PER_TOPIC = 400
# The topics of a group share half of their words.
TOPIC_GROUP_COUNT = 60
USER_CLUSTER_COUNT = 48
STEM_COUNT = 60_000
NAME_COUNT = 40_000


class TokenKind(IntEnum):
    NOUN_MARKER = 0
    STOP_WORD = 1
    COMMON = 2
    PRIMARY_TOPIC = 3
    SECONDARY_TOPIC = 4
    FILM_SPECIFIC = 5
    NAME = 6


# Indexed by `TokenKind`.
TOKEN_KIND_PROBABILITIES = [0.2, 0.26, 0.382, 0.05, 0.018, 0.01, 0.08]


def count_topics(film_count: int) -> int:
    return max(MIN_TOPIC_COUNT, film_count // FILMS_PER_TOPIC)


def sample_zipf(
    rng: Generator, rank_count: int, sample_count: int, exponent: float = 1.0, offset: float = 1.0
) -> IntArray:
    """Samples ranks in `range(rank_count)` from a Zipf-Mandelbrot distribution."""
    weights = (np.arange(rank_count, dtype=float) + offset) ** -exponent
    return rng.choice(rank_count, sample_count, p=weights / weights.sum())


def sample_lognormal_counts(
    rng: Generator, total: int, sample_count: int, sigma: float, minimum: int, maximum: int
) -> IntArray:
    """Samples log-normal counts in [`minimum`, `maximum`] that sum to approximately `total`."""
    excess = rng.lognormal(0, sigma, sample_count)
    excess_total = max(total - minimum * sample_count, sample_count)
    for _ in range(8):
        excess = np.minimum(excess * excess_total / excess.sum(), maximum - minimum)
    return minimum + excess.round().astype(np.int64)


def encode_syllables(number: int) -> str:
    """Encodes `number` with syllables as digits, least significant first."""
    quotient, digit = divmod(number, len(SYLLABLES))
    return SYLLABLES[digit] + (encode_syllables(quotient) if quotient else "")


def generate_words(word_count: int, last_letter: str) -> list[str]:
    """Returns distinct pseudowords, shortest first. `last_letter` keeps vocabularies disjoint."""
    return [encode_syllables(index + len(SYLLABLES)) + last_letter for index in range(word_count)]


def generate_names(name_count: int, last_letter: str) -> list[str]:
    return [word.title() for word in generate_words(name_count, last_letter)]


def generate_ratings(rng: Generator, size: DatasetSize, film_topics: IntArray) -> pl.DataFrame:
    """Samples ratings with long tails: at ml-10m's size, medians of 135 a film and 69 a user."""
    film_count, user_count, rating_count, _, sigma, _ = size
    film_rating_counts = sample_lognormal_counts(
        rng, rating_count, film_count, sigma, minimum=1, maximum=user_count * 6 // 10
    )
    popularity = film_rating_counts * (1 + film_rating_counts / user_count)
    user_rating_counts = sample_lognormal_counts(
        rng, rating_count * 103 // 100, user_count, 1.35, minimum=20, maximum=film_count * 6 // 10
    )
    user_clusters = rng.integers(USER_CLUSTER_COUNT, size=user_count)
    affinity = rng.normal(0, 0.8, (USER_CLUSTER_COUNT, count_topics(film_count)))[:, film_topics]
    affinity += rng.normal(0, 0.4, affinity.shape)

    # A key encodes a (user, film) pair as `user * film_count + film`.
    key_batches = []
    draw_count_grid = np.geomspace(1, 40 * film_count, 60)
    for cluster in range(USER_CLUSTER_COUNT):
        cluster_users = np.flatnonzero(user_clusters == cluster)
        probabilities = popularity * np.exp(0.7 * affinity[cluster])
        probabilities /= probabilities.sum()
        # Sampling is with replacement, so interpolate the draws needed for each rating count.
        distinct_counts = [-np.expm1(-count * probabilities).sum() for count in draw_count_grid]
        estimates = np.interp(user_rating_counts[cluster_users], distinct_counts, draw_count_grid)
        draw_counts = estimates.round().astype(np.int64)
        sampled_films = rng.choice(film_count, draw_counts.sum(), p=probabilities)
        cluster_keys = np.repeat(cluster_users, draw_counts) * film_count + sampled_films
        key_batches.append(pl.Series(cluster_keys).unique())
    all_keys = pl.concat(key_batches)
    keys = all_keys.sample(min(rating_count, len(all_keys)), seed=0).sort().to_numpy()
    users, films = np.divmod(keys, film_count)

    ratings = 3.3 + 0.35 * affinity[user_clusters[users], films] + rng.normal(0, 0.75, len(keys))
    film_biases = rng.normal(0, 0.45, film_count)
    user_biases = rng.normal(0, 0.4, user_count)
    ratings += film_biases[films] + user_biases[users]
    signup_times = rng.integers(820_000_000, 1_200_000_000, user_count)
    delays = rng.lognormal(7, 3, len(keys)).clip(0, 3e8).astype(int)
    return pl.DataFrame(
        {
            "userId": users + 1,
            "movieId": films + 1,
            "rating": np.clip((2 * ratings).round() / 2, 0.5, 5),
            "timestamp": signup_times[users] + delays,
        }
    )


def sample_vocabularies(
    rng: Generator, vocabulary_count: int, vocabulary_size: int, rank_count: int, offset: float
) -> IntArray:
    """Returns a matrix of word ranks, with one vocabulary per row."""
    ranks = sample_zipf(rng, rank_count, vocabulary_count * vocabulary_size, 1.1, offset)
    return ranks.reshape(vocabulary_count, vocabulary_size)


def sample_from_vocabularies(rng: Generator, vocabularies: IntArray, rows: IntArray) -> IntArray:
    """Samples one word rank from `vocabularies[row]` for each element of `rows`."""
    return vocabularies[rows, sample_zipf(rng, vocabularies.shape[1], len(rows), 1, 2)]


def sample_tokens(
    rng: Generator, token_films: IntArray, film_topics: IntArray, topic_weight: float
) -> tuple[list[str], IntArray]:
    """Returns a word list, and an index into it for each element of `token_films`."""
    film_count = len(film_topics)
    probabilities = np.array(TOKEN_KIND_PROBABILITIES)
    probabilities[[TokenKind.PRIMARY_TOPIC, TokenKind.SECONDARY_TOPIC]] *= topic_weight
    probabilities[TokenKind.COMMON] += 1 - probabilities.sum()
    kinds = rng.choice(len(TokenKind), len(token_films), p=probabilities).astype(np.int8)
    indices = {kind: np.flatnonzero(kinds == kind) for kind in TokenKind}
    word_ids = np.zeros(len(token_films), np.int64)

    # A fixed seed gives every call the same topic vocabularies.
    topic_count = count_topics(film_count)
    topic_stems = sample_vocabularies(np.random.default_rng(0), topic_count, 150, STEM_COUNT, 300)
    topic_stems[:, ::2] = topic_stems[np.arange(topic_count) % TOPIC_GROUP_COUNT, ::2]
    stems = {}
    stems[TokenKind.COMMON] = sample_zipf(rng, STEM_COUNT, len(indices[TokenKind.COMMON]), 2.4, 400)
    films = token_films[indices[TokenKind.PRIMARY_TOPIC]]
    stems[TokenKind.PRIMARY_TOPIC] = sample_from_vocabularies(rng, topic_stems, film_topics[films])
    films = token_films[indices[TokenKind.SECONDARY_TOPIC]]
    secondary_topics = rng.permutation(film_topics)[films]
    stems[TokenKind.SECONDARY_TOPIC] = sample_from_vocabularies(rng, topic_stems, secondary_topics)
    films = token_films[indices[TokenKind.FILM_SPECIFIC]]
    film_stems = sample_vocabularies(rng, film_count, 20, STEM_COUNT, 100)
    stems[TokenKind.FILM_SPECIFIC] = sample_from_vocabularies(rng, film_stems, films)
    for kind, stem_ids in stems.items():
        suffix_ids = sample_zipf(rng, len(SUFFIXES), len(stem_ids), 1.7)
        word_ids[indices[kind]] = stem_ids * len(SUFFIXES) + suffix_ids
    words = [stem + suffix for stem in generate_words(STEM_COUNT, "k") for suffix in SUFFIXES]

    films = token_films[indices[TokenKind.NAME]]
    film_names = sample_vocabularies(rng, film_count, 12, NAME_COUNT, 30)
    name_ids = sample_from_vocabularies(rng, film_names, films)
    word_ids[indices[TokenKind.NAME]] = len(words) + name_ids
    words += generate_names(NAME_COUNT, "n")

    stop_word_lists = {TokenKind.NOUN_MARKER: NOUN_MARKERS, TokenKind.STOP_WORD: STOP_WORDS}
    for kind, stop_words in stop_word_lists.items():
        word_ids[indices[kind]] = len(words) + sample_zipf(rng, len(stop_words), len(indices[kind]))
        words += stop_words
    return words, word_ids


def generate_synopses(
    rng: Generator, word_counts: IntArray, film_topics: IntArray, topic_weight: float
) -> list[str]:
    """Returns one punctuated text per film, of stop words, common words, topic words and names."""
    token_films = np.repeat(np.arange(len(word_counts)), word_counts)
    words, word_ids = sample_tokens(rng, token_films, film_topics, topic_weight)

    ends_sentence = rng.random(len(word_ids)) < 1 / 19
    ends_sentence[word_counts.cumsum() - 1] = True
    starts_sentence = np.roll(ends_sentence, 1)
    punctuation_ids = np.where(ends_sentence, 2, rng.random(len(word_ids)) < 0.05)
    # Six surface forms per word: two capitalizations by three punctuation marks.
    surface_forms = [
        cased_word + punctuation
        for word in words
        for cased_word in (word, word.capitalize())
        for punctuation in ("", ",", ".")
    ]
    form_ids = word_ids * 6 + starts_sentence * 3 + punctuation_ids
    tokens = pl.DataFrame({"film": token_films, "word": pl.Series(surface_forms).gather(form_ids)})
    texts = tokens.group_by("film", maintain_order=True).agg(pl.col("word").str.join(" "))
    return texts["word"].to_list()


def generate_genres(rng: Generator, film_topics: IntArray) -> list[list[str]]:
    """Returns one to four genres per film. The second is independent of the film's topic."""
    film_count = len(film_topics)
    topic_count = count_topics(film_count)
    topic_genres = sample_vocabularies(rng, topic_count, 3, len(GENRES), 1.5)[film_topics]
    random_genres = sample_zipf(rng, len(GENRES), film_count, 1.1, 1.5)
    candidates = np.column_stack([topic_genres[:, 0], random_genres, topic_genres[:, 1:]])
    genre_counts = rng.integers(1, 5, film_count)
    return [
        sorted({GENRES[genre_id] for genre_id in genre_ids[:genre_count]})
        for genre_ids, genre_count in zip(candidates, genre_counts, strict=True)
    ]


def generate_titles(rng: Generator, years: IntArray) -> list[str]:
    """Returns titles of one unique word, one shared word and the year."""
    shared_word_count = 500
    words = generate_names(len(years) + shared_word_count, "l")
    shared_word_ids = sample_zipf(rng, shared_word_count, len(years))
    return [
        f"{words[shared_word_count + film]} {words[shared_word_ids[film]]} ({year})"
        for film, year in enumerate(years)
    ]


def generate_credits(rng: Generator, years: IntArray, film_topics: IntArray) -> list[list[str]]:
    """Returns seven people per film, clustered by period and topic."""
    film_count = len(years)
    first_names = generate_names(400, "r")
    people = [
        f"{first_names[index % len(first_names)]} {last_name}"
        for index, last_name in enumerate(generate_names(4 * film_count, "m"))
    ]
    offsets = (years - 1915) // 12 * (len(people) // 8) + film_topics % 8 * (len(people) // 64)
    ranks = sample_zipf(rng, len(people) // 16, film_count * 7, 0.8, 8).reshape(film_count, 7)
    return [
        [people[(offsets[film] + rank) % len(people)] for rank in ranks[film]]
        for film in range(film_count)
    ]


def write_dataset(size: DatasetSize, output_directory: Path) -> None:
    rng = np.random.default_rng(1)
    film_count = size.film_count
    film_topics = sample_zipf(rng, count_topics(film_count), film_count, 0.7, 5)
    years = (2009 - rng.gamma(0.9, 22, film_count)).clip(1915).astype(np.int64)
    genres = generate_genres(rng, film_topics)
    titles = generate_titles(rng, years)

    movie_ids = np.arange(1, film_count + 1)
    imdb_ids = [f"{movie_id:07}" for movie_id in movie_ids]
    movies = {"movieId": movie_ids, "title": titles, "genres": list(map("|".join, genres))}
    pl.DataFrame(movies).write_csv(output_directory / "movies.csv")
    links = {"movieId": movie_ids, "imdbId": imdb_ids, "tmdbId": movie_ids}
    pl.DataFrame(links).write_csv(output_directory / "links.csv")
    generate_ratings(rng, size, film_topics).write_csv(output_directory / "ratings.csv")

    outlines = generate_synopses(
        rng, rng.integers(20, 45, film_count), film_topics, size.topic_weight
    )
    plot_word_counts = sample_lognormal_counts(
        rng, size.word_count - 32 * film_count, film_count, 0.7, minimum=30, maximum=9000
    )
    plots = generate_synopses(rng, plot_word_counts, film_topics, size.topic_weight)
    credits = generate_credits(rng, years, film_topics)
    mpaa_ratings = list(MPAA_PROBABILITIES)
    mpaa_ids = rng.choice(len(mpaa_ratings), film_count, p=list(MPAA_PROBABILITIES.values()))
    with (output_directory / "records.jsonl").open("w") as records_file:
        for film in range(film_count):
            imdb_id = f"tt{imdb_ids[film]}"
            omdb_record = {
                "imdb_id": imdb_id,
                "source": "omdb",
                "synopsis": outlines[film],
                "mpaa": mpaa_ratings[mpaa_ids[film]],
                "directors": credits[film][:1],
                "writers": credits[film][1:3],
                "stars": credits[film][3:],
                "genres": genres[film],
            }
            wikipedia_record = {"imdb_id": imdb_id, "source": "wikipedia", "synopsis": plots[film]}
            print(json.dumps(omdb_record), file=records_file)
            print(json.dumps(wikipedia_record), file=records_file)


if __name__ == "__main__":
    write_dataset(DatasetSize.parse(sys.argv[1]), Path(sys.argv[2]))
