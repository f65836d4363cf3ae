"""Finds an ONNX sentence model's files: in a folder, in the cache, or on Hugging Face."""

from pathlib import Path

from memstream.core.errors import Misconfigured, Unavailable

# In order of preference: int8 is smaller and faster, and ranks as well.
_GRAPHS = (
    "onnx/model_quantized.onnx",
    "onnx/model_int8.onnx",
    "onnx/model_quint8_avx2.onnx",
    "model_quantized.onnx",
    "onnx/model.onnx",
    "model.onnx",
)
TOKENIZER = "tokenizer.json"
POOLING = "1_Pooling/config.json"
_LISTING_SECONDS = 30


def locate(model: str, cache: Path) -> tuple[Path, Path]:
    """The model's folder and its graph. Once they are cached, this makes no network call."""
    if model.startswith(("/", ".", "~")):
        folder = Path(model).expanduser()
        if graph := _graph_in(folder):
            return folder, graph
        raise Misconfigured(f"{folder} must hold {TOKENIZER} and an ONNX file, such as {_GRAPHS[-1]}")
    hub = cache / "huggingface"
    for folder in sorted((hub / f"models--{model.replace('/', '--')}" / "snapshots").glob("*")):
        if graph := _graph_in(folder):
            return folder, graph
    return _download(model, hub)


def _graph_in(folder: Path) -> Path | None:
    if not (folder / TOKENIZER).is_file():
        return None
    return next((folder / name for name in _GRAPHS if (folder / name).is_file()), None)


def _download(model: str, hub: Path) -> tuple[Path, Path]:
    import httpx
    from huggingface_hub import hf_hub_download, model_info
    from huggingface_hub.errors import HfHubHTTPError, HFValidationError

    try:
        listing = model_info(model, timeout=_LISTING_SECONDS).siblings or []
        files = {file.rfilename for file in listing}
        graph = next((name for name in _GRAPHS if name in files), None)
        if graph is None or TOKENIZER not in files:
            raise Misconfigured(f"the embedder {model} has no ONNX file, or no {TOKENIZER}")
        for name in sorted(files & {graph, f"{graph}_data", POOLING}):
            hf_hub_download(model, name, cache_dir=hub)
        # Last, so that a folder with a tokenizer is a complete one.
        folder = Path(hf_hub_download(model, TOKENIZER, cache_dir=hub)).parent
    except HFValidationError:
        raise Misconfigured(f"the embedder {model} is neither OWNER/NAME nor a folder's path") from None
    except (httpx.HTTPError, OSError) as error:
        if isinstance(error, HfHubHTTPError) and error.response.status_code in (401, 403, 404):
            raise Misconfigured(f"Hugging Face has no model {model}, or it needs HF_TOKEN") from None
        raise Unavailable(f"cannot download the embedder {model}: {error}") from error
    return folder, folder / graph
