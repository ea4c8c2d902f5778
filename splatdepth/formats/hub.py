"""Files on the Hugging Face hub."""

from pathlib import Path

from splatdepth.errors import InputError


def fetch(repository: str, name: str, advice: str) -> Path:
    """The cached file, downloaded if need be. `advice` says what to do with a copy got by hand."""
    import huggingface_hub  # slow to import

    if isinstance(cached := huggingface_hub.try_to_load_from_cache(repository, name), str):
        return Path(cached)
    try:
        return Path(huggingface_hub.hf_hub_download(repository, name))
    except Exception as error:  # the client lets its HTTP library's errors through
        raise InputError(
            f"{name} could not be downloaded ({type(error).__name__}). "
            f"Get it from https://huggingface.co/{repository} and {advice}."
        ) from error
