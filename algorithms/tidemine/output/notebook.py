"""An answer as a notebook shows it."""

from html import escape

from tidemine.model.result_data import ResultData
from tidemine.model.suggestion_data import SuggestionData
from tidemine.output.advice import advice
from tidemine.output.describe import headings
from tidemine.output.listings import Listing, listings

_ROWS = 20


def to_html(answer: ResultData | SuggestionData) -> str:
    parts = [
        f"<p><b>{'<br>'.join(map(escape, headings(answer)))}</b></p>",
        *map(_table, listings(answer, _ROWS)),
        *(f"<p>{escape(remark)}</p>" for remark in advice(answer)),
    ]
    # These classes keep notebooks from typesetting what lies between two dollar signs in item names.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _table(listing: Listing) -> str:
    body = "".join(_row("td", row) for row in listing.rows)
    more = f"<p>and {listing.hidden:,} more</p>" if listing.hidden else ""
    return f"<table><thead>{_row('th', listing.names)}</thead><tbody>{body}</tbody></table>{more}"


def _row(tag: str, cells: list[str]) -> str:
    written = (
        f'<{tag} style="text-align:{"left" if place == 1 else "right"}">{escape(cell)}</{tag}>'
        for place, cell in enumerate(cells)
    )
    return f"<tr>{''.join(written)}</tr>"
