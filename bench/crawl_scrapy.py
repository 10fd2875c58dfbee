"""The crawl benchmark's Scrapy baseline: obey robots.txt, fetch, archive as WARC, extract.

Usage: crawl_scrapy.py SOURCE BASE_URL PAGE_COUNT. Writes its output to the working directory.
"""

import io
import json
import sys
from collections.abc import AsyncIterator, Iterator
from typing import Any

from scrapy import Request, Spider
from scrapy.crawler import CrawlerProcess
from scrapy.http import Response
from warcio import StatusAndHeaders, WARCWriter  # type: ignore[import-untyped]

SOURCE, BASE_URL, PAGE_COUNT = sys.argv[1:]


class WarcMiddleware:
    """Archives each raw response. Bodies are already gzipped, so the WARC is uncompressed."""

    def __init__(self) -> None:
        self.writer = WARCWriter(open("archive.warc", "wb"), gzip=False)  # noqa: SIM115

    def process_response(self, request: Request, response: Response) -> Response:
        headers = list(response.headers.to_unicode_dict().items())
        record = self.writer.create_warc_record(
            request.url,
            "response",
            payload=io.BytesIO(response.body),
            length=len(response.body),
            http_headers=StatusAndHeaders("200 OK", headers, protocol="HTTP/1.1"),
        )
        self.writer.write_record(record)
        return response


def parse_imdb(response: Response) -> dict[str, Any]:
    next_data = json.loads(response.css("script#__NEXT_DATA__::text").get(""))
    film = next_data["props"]["pageProps"]["aboveTheFoldData"]
    return {
        "title": film["titleText"]["text"],
        "year": film["releaseYear"]["year"],
        "synopsis": film["plot"]["plotText"]["plainText"],
        "genres": [genre["text"] for genre in film["genres"]["genres"]],
        "credits": film["principalCredits"],
    }


def parse_rottentomatoes(response: Response) -> dict[str, Any]:
    return {
        "title": response.css(".scoreboard__title::text").get(),
        "year": response.css(".scoreboard__info::text").re_first(r"\d{4}"),
        "synopsis": response.css("#movieSynopsis::text").get("").strip(),
        "facts": response.css("[data-qa=movie-info-item] ::text").getall(),
        "stars": response.css(".cast-item span::attr(title)").getall(),
    }


def parse_generic(response: Response) -> dict[str, Any]:
    film = json.loads(response.css("script[type='application/ld+json']::text").get(""))
    return {
        "title": film["name"],
        "directors": film["director"],
        "synopsis": response.css("meta[property='og:description']::attr(content)").get(),
    }


PARSERS = {"imdb": parse_imdb, "rottentomatoes": parse_rottentomatoes, "tcm": parse_generic}


class FilmSpider(Spider):
    name = "films"

    async def start(self) -> AsyncIterator[Request]:
        for page_number in range(1, int(PAGE_COUNT) + 1):
            yield Request(f"{BASE_URL}/m/{page_number}", self.parse_page)

    def parse_page(self, response: Response) -> Iterator[dict[str, Any]]:
        yield PARSERS[SOURCE](response)


if __name__ == "__main__":
    process = CrawlerProcess(
        {
            "ROBOTSTXT_OBEY": True,
            "CONCURRENT_REQUESTS_PER_DOMAIN": 16,
            "DOWNLOAD_DELAY": 0,
            "COOKIES_ENABLED": False,
            "TELNETCONSOLE_ENABLED": False,
            "LOG_LEVEL": "ERROR",
            # Receives responses before HttpCompressionMiddleware (priority 590) decompresses them.
            "DOWNLOADER_MIDDLEWARES": {WarcMiddleware: 595},
            "FEEDS": {"records.jsonl": {"format": "jsonlines"}},
        }
    )
    process.crawl(FilmSpider)
    process.start()
