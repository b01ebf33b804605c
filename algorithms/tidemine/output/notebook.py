"""A result as a notebook shows it."""

from html import escape

from tidemine.model.result_data import ResultData
from tidemine.output.describe import (
    Listing,
    pattern_listing,
    rests_on_single_transactions,
    rule_listing,
    summary,
)

_ROWS = 20


def to_html(result: ResultData) -> str:
    parts = [f"<p><b>{escape(summary(result))}</b></p>", _table(pattern_listing(result, _ROWS))]
    if result.rules:
        parts.append(_table(rule_listing(result, _ROWS)))
    if rests_on_single_transactions(result):
        parts.append("<p>The top patterns come from a single transaction. Try <code>min_count=5</code>.</p>")
    # These classes keep notebooks from typesetting what lies between two dollar signs in item names.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _table(listing: Listing) -> str:
    if not listing.rows:
        return ""
    body = "".join(_row("td", row) for row in listing.rows)
    more = f"<p>and {listing.hidden:,} more</p>" if listing.hidden else ""
    return f"<table><thead>{_row('th', listing.names)}</thead><tbody>{body}</tbody></table>{more}"


def _row(tag: str, cells: list[str]) -> str:
    sides = ["left"] + ["right"] * (len(cells) - 1)
    written = (
        f'<{tag} style="text-align:{side}">{escape(cell)}</{tag}>'
        for cell, side in zip(cells, sides, strict=True)
    )
    return f"<tr>{''.join(written)}</tr>"
