"""One search over rows that lie at several sites, and never leave them.

Tallies and bounds add up over rows, so their sums over the sites prune just as one machine's do. The
`coordinator` holds the search tree, and each `site` tallies the nodes that a `request` names.
"""
