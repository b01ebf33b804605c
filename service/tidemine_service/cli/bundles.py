"""`tidemine bundles`: `mine`, with the settings that find what belongs together."""

from tidemine_service.cli.mine import mining_command

command = mining_command(
    """Find the combinations that belong together and earn most, with no item in two of them.

    It is `mine` with --min-affinity 2 --distinct --top-k 20, and hui if there are prices, else uds-fim.
    """,
    for_bundles=True,
)
