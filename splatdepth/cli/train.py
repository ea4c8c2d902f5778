"""`splatdepth train`."""

from pathlib import Path


def train(
    recipe: Path,
    /,
    *,
    out: Path | None = None,
    device: str | None = None,
    workers: int = 0,
    stop_at: int | None = None,
) -> None:
    """Train a model, or go on from where an earlier run stopped.

    Args:
        recipe: A YAML recipe, such as those in configs/.
        out: The folder for checkpoints, logs and weights. runs/RECIPE if left out.
        device: A torch device, such as cuda. The CPU if left out.
        workers: Processes that make scenes. With 0 the training process makes them.
        stop_at: Pause after this step of the schedule.
    """
    from splatdepth.training import loop
    from splatdepth.training.recipe import read_recipe

    folder = out or Path("runs") / recipe.stem
    weights = loop.train(read_recipe(recipe), folder, device=device, workers=workers, stop_at=stop_at)
    print(f"wrote {weights}")
