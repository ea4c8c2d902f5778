"""Downloadable estimators against transformers' own classes, with random weights."""

import functools

import pytest
import torch
import transformers

from splatdepth import InputError, Refinement, complete
from splatdepth.models.monocular import loading
from splatdepth.models.monocular.loading import prepare_estimator

CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def theirs():
    torch.manual_seed(0)
    model = transformers.DepthAnythingForDepthEstimation(transformers.DepthAnythingConfig())
    model.backbone.out_indices = [3, 6, 9, 12]
    for parameter in model.requires_grad_(False).parameters():
        parameter += torch.randn_like(parameter) * min(0.1, parameter[0].numel() ** -0.5)
    model.head.conv3.bias.fill_(50)
    return model.eval()


def test_depth_anything_gives_transformers_answer(theirs, tmp_path):
    theirs.save_pretrained(tmp_path)
    ours, images = prepare_estimator(tmp_path, CPU), torch.randn(1, 3, 56, 84)
    # The authors resample the table of positions a little differently, so it is left out here.
    with pytest.MonkeyPatch.context() as patch:
        table = torch.cat([ours.vit.pos_embed[:, :1], ours.vit._positions(4, 6).flatten(2).mT], 1)
        patch.setattr(theirs.backbone.embeddings, "interpolate_pos_encoding", lambda *_: table)
        expected = theirs(images).predicted_depth
    assert expected.std() > 0.1
    torch.testing.assert_close(
        ours.dpt(*ours.vit(images))[1][:, 0], expected, rtol=0, atol=1e-3 * expected.std()
    )


@pytest.mark.parametrize("part", ["", "backbone"])
def test_either_kind_refines_by_its_hub_name(theirs, part, scene, tmp_path, monkeypatch):
    theirs.get_submodule(part).save_pretrained(tmp_path)
    monkeypatch.setattr("splatdepth.models.loading.fetch", lambda _, name, __: tmp_path / name)
    image, depth = scene.views.images[0, :, :28, :42], scene.depth[0, :28, :42].clone()
    depth[:12, :20] = 0
    refinement = Refinement(steps=2, estimator=f"owner/model{part}")
    refined = complete(image, depth, refine=refinement)
    assert 0 < (refined.depth / complete(image, depth).depth - 1).abs().mean() < 0.1


def test_offline_the_default_is_the_shipped_estimator_and_says_so_once(monkeypatch, caplog):
    def offline(*_):
        raise InputError("no network")

    monkeypatch.setattr("splatdepth.models.loading.download_model", offline)
    monkeypatch.setattr(loading, "_default", functools.cache(loading._default.__wrapped__))
    assert [type(prepare_estimator(None, CPU)).__name__ for _ in "ab"] == ["Monocular"] * 2
    assert caplog.text.count("DINOv2 could not be downloaded") == 1
    with pytest.raises(InputError, match="no network"):
        prepare_estimator("dinov2-small", CPU)


@pytest.mark.parametrize(
    ("name", "message"), [("lite", "cannot do this job"), (".", "neither a file nor a model")]
)
def test_what_is_no_estimator_is_named(name, message):
    with pytest.raises(InputError, match=message):
        prepare_estimator(name, CPU)
