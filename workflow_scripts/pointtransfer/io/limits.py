"""What is refused before it is read."""

MOST_GIGABYTES = 4  # a file is read whole
MOST_COMPRESSION = 2000  # deflate cannot pass 1,032 to 1


def require_small(size: int) -> None:
    """`size` is in bytes."""
    if size > MOST_GIGABYTES * 1e9:
        raise ValueError(f"it is larger than {MOST_GIGABYTES} GB; thin it out, or cut it up")


def require_plausible(claimed: int, stored: int) -> None:
    """Refuses a header that claims more bytes than any compression could fit into `stored`."""
    if claimed > MOST_COMPRESSION * stored:
        raise ValueError(
            f"its header is damaged: it claims {claimed:,} bytes of data, and has {stored:,}"
        )


def require_complete(found: int, promised: int, what: str = "points") -> None:
    if found < promised:
        raise ValueError(f"it is truncated: {found} of {promised} {what}")
