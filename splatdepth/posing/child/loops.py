"""Closing loops: tying pictures together that show the same things at different times.

Poses come first, from neighbours in time alone. They say which other pairs to match, and which of
those matches to believe. A can whose label repeats on its far side then cannot fold a circle.
"""

from collections.abc import Collection
from typing import Any

import numpy as np
import pycolmap
from jaxtyping import Float, Int

from splatdepth.posing.child.mapping import Model, mapping_options, posed_images
from splatdepth.posing.child.matching import Pair
from splatdepth.posing.job import Job
from splatdepth.posing.settings import SETTINGS

_SAMPLE = 50  # points that stand for all that a picture shows

Matches = Int[np.ndarray, "match 2"]


def _unit(vectors: Float[np.ndarray, "*any 3"]) -> Float[np.ndarray, "*any 3"]:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def _positions(model: Model, features: list[Any]) -> Float[np.ndarray, "point 3"]:
    return np.reshape([model.points3D[feature.point3D_id].xyz for feature in features], (-1, 3))


def _shares_seen(model: Model, images: list[Any]) -> Float[np.ndarray, "image image"]:
    """How much of each picture's points the others have in view, from a like direction."""
    poses = np.stack([image.cam_from_world().matrix() for image in images])
    centres = np.stack([image.projection_center() for image in images])
    halves = np.array([(x.camera.params[1:3] / x.camera.params[0]) for x in images])[:, None]
    shares = np.zeros((len(images), len(images)))
    for row, image in enumerate(images):
        features = image.get_observation_points2D()
        points = _positions(model, features[:: len(features) // _SAMPLE + 1])
        rays = _unit(points - centres[:, None])
        seen = rays @ poses[:, :, :3].mT
        in_view = (abs(seen[..., :2]) < halves * seen[..., 2:]).all(-1)
        alike = (rays * rays[row]).sum(-1) > np.cos(np.radians(SETTINGS.loop_angle))
        shares[row] = (in_view & alike).sum(1) / max(len(points), 1)
    return shares


def likely_loops(job: Job, model: Model, tried: Collection[Pair]) -> set[Pair]:
    names, images = zip(*sorted(posed_images(model).items()), strict=True)
    pairs = set()
    for a, shares in enumerate(_shares_seen(model, list(images))):
        if not job.is_video and len(names) <= SETTINGS.thorough:
            pairs |= {(names[a], names[b]) for b in np.flatnonzero(shares > 0.05) if b > a}
        # Each visit to a place gives one candidate: the picture that sees more than its neighbours.
        padded = np.pad(shares, 1)
        visits = np.flatnonzero((shares > 0.2) & (shares >= padded[:-2]) & (shares > padded[2:]))
        ranked = [(names[min(a, b)], names[max(a, b)]) for b in visits[np.argsort(-shares[visits])]]
        pairs.update([x for x in ranked if x not in tried and x[0] != x[1]][: SETTINGS.loops])
    return pairs.difference(tried)


def _agrees(model: Model, a: Any, b: Any, matches: Matches) -> bool:
    """Whether the poses put the points of each picture near their matches in the other."""
    cosines = []
    for source, target, indices in ((a, b, matches), (b, a, matches[:, ::-1])):
        for i, j in indices:
            if (feature := source.points2D[i]).has_point3D():
                expected = target.cam_from_world() * model.points3D[feature.point3D_id].xyz
                found = np.append(target.camera.cam_from_img(target.points2D[j].xy), 1)
                cosines.append(_unit(expected) @ _unit(found))
    return len(cosines) >= 8 and np.median(cosines) > np.cos(np.radians(SETTINGS.drift))


def _tie(model: Model, a: Any, b: Any, matches: Matches) -> None:
    """COLMAP joins tracks only within a few pixels, and drift leaves them much further apart."""
    for i, j in matches:
        first, second = a.points2D[i], b.points2D[j]
        if first.has_point3D() and second.has_point3D():
            if first.point3D_id != second.point3D_id:
                model.merge_points3D(first.point3D_id, second.point3D_id)
        elif first.has_point3D():
            model.add_observation(first.point3D_id, pycolmap.TrackElement(b.image_id, j))
        elif second.has_point3D():
            model.add_observation(second.point3D_id, pycolmap.TrackElement(a.image_id, i))


def _adjust(job: Job, model: Model) -> None:
    """With a loss under which the few wrong matches count for little."""
    options = mapping_options(job).get_global_bundle_adjustment()
    options.ceres.loss_function_type = pycolmap.LossFunctionType.SOFT_L1
    pycolmap.bundle_adjustment(model, options)


def close_loops(job: Job, model: Model, pairs: Collection[Pair]) -> Model:
    """Adjusts the model to those of these matched pairs that agree with it."""
    images, loops = posed_images(model), []
    with pycolmap.Database.open(job.database) as database:
        for a, b in ((images[first], images[second]) for first, second in sorted(pairs)):
            matches = database.read_two_view_geometry(a.image_id, b.image_id).inlier_matches
            if _agrees(model, a, b, matches):
                loops.append((a, b, matches))
            else:
                database.delete_two_view_geometry(a.image_id, b.image_id)
    if not loops:
        return model
    for loop in loops:
        _tie(model, *loop)
    _adjust(job, model)
    model = pycolmap.triangulate_points(
        model, job.database, job.pictures, job.folder / "models", options=mapping_options(job)
    )
    _adjust(job, model)
    return model
