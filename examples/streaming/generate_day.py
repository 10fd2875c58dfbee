"""Writes one night's files of a simulated streaming service. All the data is invented.

Day 1 is a week ago, and day 7 is yesterday. The same day always gives the same viewings.
"""

import argparse
import random
from datetime import UTC, date, datetime, time, timedelta
from pathlib import Path

import polars as pl

DAY_COUNT = 7
ACCOUNT_COUNT = 300
VIEWINGS_PER_DAY = 1500
VECTOR_DIMENSION = 16

INITIAL_TITLE_COUNT = 200
NEW_TITLES_PER_DAY = 3
# On this day, the licences of 29% of the titles expire.
EXPIRY_DAY = 4
# On this day, these titles leave the catalogue. Downloaded copies are still watched.
WITHDRAWAL_DAY = 5
WITHDRAWN_TITLES = range(10, 20)

# Title `index` has the genre `index % 5`, and account `index` prefers that genre.
GENRES = {
    "Crime": "detective robbery witness ransom alibi informer vault trial",
    "Science Fiction": "planet robot colony comet signal reactor pilot station",
    "Western": "sheriff ranch outlaw railroad canyon saloon herd bounty",
    "Romance": "wedding letter dancer summer painter promise reunion bakery",
    "Horror": "cellar ghost curse forest mirror ritual asylum creature",
}
NAMES = "Alder Birch Cedar Dune Ember Flint Garnet Heath Iris Juniper Kestrel Larch Moss Nettle Onyx".split()


def format_sku(title: int) -> str:
    return f"SKU-{title:04}"


def count_titles(day: int) -> int:
    return INITIAL_TITLE_COUNT + NEW_TITLES_PER_DAY * (day - 1) if day > 0 else 0


def list_titles(day: int) -> list[int]:
    withdrawn_titles = WITHDRAWN_TITLES if day >= WITHDRAWAL_DAY else range(0)
    return [title for title in range(count_titles(day)) if title not in withdrawn_titles]


def describe_title(title: int) -> dict[str, str | int]:
    rng = random.Random(title)
    genre, words = list(GENRES.items())[title % len(GENRES)]
    nouns = rng.sample(words.split(), 4)
    first_name, second_name = (NAMES[index] for index in divmod(title, len(NAMES)))
    return {
        "sku": format_sku(title),
        "title": f"{first_name} {second_name} {nouns[0].title()}",
        "year": rng.randint(1970, 2025),
        "genres": genre,
        "directors": f"{NAMES[title % len(GENRES)]} {rng.choice(NAMES[:6])}",
        "synopsis": (
            f"When the {nouns[0]} is lost, {first_name} follows the {nouns[1]} to {second_name}. "
            f"Only the {nouns[2]} can explain the {nouns[3]}."
        ),
    }


def build_availability(day: int) -> pl.DataFrame:
    titles = [title for title in list_titles(day) if day < EXPIRY_DAY or title % 7 >= 2]
    return pl.DataFrame({"sku": [format_sku(title) for title in titles]})


def build_embeddings(day: int) -> pl.DataFrame:
    """Returns a vector for each title that is new on `day`, near the axis of its genre."""
    rows = []
    for title in range(count_titles(day - 1), count_titles(day)):
        rng = random.Random(title)
        vector = [rng.gauss(0, 0.15) for _ in range(VECTOR_DIMENSION)]
        vector[title % len(GENRES)] += 1
        rows.append({"sku": format_sku(title), "vector": vector})
    return pl.DataFrame(rows)


def build_viewings(day: int, viewing_date: date) -> pl.DataFrame:
    """Accounts finish titles of their genre, and abandon others within two minutes."""
    rng = random.Random(day)
    midnight = datetime.combine(viewing_date, time(), UTC)
    rows = []
    for _ in range(VIEWINGS_PER_DAY):
        account = rng.randrange(ACCOUNT_COUNT)
        is_preferred = rng.random() < 0.8
        if is_preferred:
            title = rng.randrange(account % len(GENRES), count_titles(day), len(GENRES))
        else:
            title = rng.randrange(count_titles(day))
        rows.append(
            {
                "account": f"account-{account:03}",
                "sku": format_sku(title),
                "seconds": rng.randint(2400, 6000) if is_preferred else rng.randint(2, 120),
                "started_at": midnight + timedelta(seconds=rng.randrange(86_400)),
            }
        )
    return pl.DataFrame(rows)


def write_day(root: str, day: int) -> None:
    viewing_date = datetime.now(UTC).date() - timedelta(days=DAY_COUNT + 1 - day)
    directory = f"{root}/viewings/day={viewing_date}"
    if "://" not in root:
        for path in (directory, f"{root}/embeddings"):
            Path(path).mkdir(parents=True, exist_ok=True)

    pl.DataFrame([describe_title(title) for title in list_titles(day)]).write_csv(
        f"{root}/catalogue.csv"
    )
    build_availability(day).write_csv(f"{root}/available.csv")
    build_embeddings(day).write_parquet(f"{root}/embeddings/{viewing_date}.parquet")

    # Spark's layout. The two parts come from different jobs, whose columns differ in order.
    viewings = build_viewings(day, viewing_date)
    viewings.gather_every(2).write_parquet(f"{directory}/part-0.parquet")
    viewings.gather_every(2, offset=1).select(viewings.columns[::-1]).write_parquet(
        f"{directory}/part-1.parquet"
    )
    viewings.clear().write_csv(f"{directory}/_SUCCESS", include_header=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("day", type=int, choices=range(1, DAY_COUNT + 1))
    parser.add_argument("root", help="a directory, or a prefix such as s3://my-bucket/feeds")
    args = parser.parse_args()
    write_day(args.root.rstrip("/"), args.day)


if __name__ == "__main__":
    main()
