"""The web libraries, which are slow to import and so run in a child process."""

from __future__ import annotations


def main_text(content: bytes, charset: str | None, url: str) -> str:
    import trafilatura
    from bs4.dammit import UnicodeDammit

    html = UnicodeDammit(content, known_definite_encodings=[charset] if charset else [], is_html=True).unicode_markup
    if (page := trafilatura.load_html(f"<html>{html}</html>")) is None:
        return ""
    page.make_links_absolute(url, handle_failures="ignore")
    title = " ".join((page.findtext(".//title") or "").split())
    options = {"output_format": "markdown", "include_links": True, "include_tables": True, "favor_recall": True}
    text = trafilatura.extract(page, url=url, **options) or trafilatura.html2txt(page)  # type: ignore[arg-type]
    return f"Title: {title}\n\n{text}" if title else text


def search(query: str, count: int, proxy: str | None) -> list[tuple[str, str, str]]:
    from ddgs import DDGS

    return [(hit["title"], hit["href"], hit["body"]) for hit in DDGS(proxy, 10).text(query, max_results=count)]
