"""Progress, as lines that the parent process draws its bars from."""

from collections.abc import Iterator, Sequence


def report(activity: str, total: int, steps: int = 1) -> None:
    """If the parent has died this raises, so that the child does not outlive it for long."""
    print(f"{total} {activity}\n" * steps, end="", flush=True)


def batches[Item](items: Sequence[Item], size: int, activity: str) -> Iterator[Sequence[Item]]:
    for start in range(0, len(items), size):
        yield (batch := items[start : start + size])
        report(activity, len(items), len(batch))
