"""Smooth, closed surfaces of labelled regions."""

from dataclasses import dataclass

import numpy as np
from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
from vtkmodules.vtkCommonCore import vtkPoints
from vtkmodules.vtkCommonDataModel import vtkCellArray, vtkImageData, vtkPolyData
from vtkmodules.vtkFiltersCore import vtkFlyingEdges3D, vtkWindowedSincPolyDataFilter

from hipviewer.scene.description import Grid, to_world

_MAX_SLOPE_WIDTH = 16
_MAX_SHIFT = 0.4
"""Voxels that smoothing may move a vertex: enough to level the terraces, too little to erase a lone voxel."""


@dataclass(frozen=True, eq=False)
class Mesh:
    """(n, 3) points in millimetres, and (m, 3) triangles that run anticlockwise when seen from outside."""

    points: np.ndarray
    triangles: np.ndarray

    def to_vtk(self) -> vtkPolyData:
        points, cells, data = vtkPoints(), vtkCellArray(), vtkPolyData()
        points.SetData(numpy_to_vtk(self.points, deep=True))
        cells.SetData(3, numpy_to_vtk(self.triangles.ravel(), deep=True))
        data.SetPoints(points)
        data.SetPolys(cells)
        return data


def vtk_image(values: np.ndarray) -> vtkImageData:
    """An image with unit spacing whose x, y and z are the array's last, middle and first axes."""
    image = vtkImageData()
    image.SetDimensions(*values.shape[::-1])
    image.GetPointData().SetScalars(numpy_to_vtk(np.ascontiguousarray(values).ravel()))
    return image


def class_mesh(labels: Grid, label: int) -> Mesh:
    """The surface of the voxels that hold `label`.

    Flying edges, unlike surface nets, leave no edge shared by four triangles, which slicers for 3-D printing
    and volume meshers refuse.
    """
    contour = vtkFlyingEdges3D()
    contour.SetInputData(vtk_image(_field(labels, label)))
    contour.SetValue(0, 127.5)
    contour.ComputeNormalsOff()
    contour.ComputeScalarsOff()
    contour.Update()
    terraced = contour.GetOutput()
    if terraced.GetNumberOfCells() == 0:
        return Mesh(np.empty((0, 3), np.float32), np.empty((0, 3), np.int64))

    smoother = vtkWindowedSincPolyDataFilter()
    smoother.SetInputData(terraced)
    smoother.SetNumberOfIterations(20)
    smoother.SetPassBand(0.02)
    smoother.NormalizeCoordinatesOn()
    smoother.Update()

    points = vtk_to_numpy(terraced.GetPoints().GetData())
    shift = vtk_to_numpy(smoother.GetOutput().GetPoints().GetData()) - points
    length = np.sqrt(np.einsum("ij,ij->i", shift, shift))
    shift *= (_MAX_SHIFT / np.maximum(length, _MAX_SHIFT))[:, None]
    indices = (points + shift)[:, ::-1] - 1
    triangles = vtk_to_numpy(terraced.GetPolys().GetConnectivityArray()).reshape(-1, 3)
    # Reversing the axes was a reflection, which such an affine does not undo.
    if np.linalg.det(labels.affine) > 0:
        triangles = triangles[:, ::-1]
    return Mesh(to_world(labels.affine, indices).astype(np.float32), triangles.copy())


def _field(labels: Grid, label: int) -> np.ndarray:
    """Above 127 in the class and below it elsewhere, with a border that closes surfaces at the edge.

    Thick slices would give terraces too wide to smooth away. So each is blurred within itself, which lets the
    surface slope from one outline to the next, though never so that a voxel changes sides.
    """
    field = np.pad(labels.values == label, 1).view(np.uint8)
    field *= 255
    spacing = np.linalg.norm(labels.affine[:3, :3], axis=0)
    widths = 2 * (np.minimum(spacing.max() / spacing, _MAX_SLOPE_WIDTH) * 0.49).astype(int) + 1
    if widths.max() == 1:
        return field

    from scipy import ndimage

    inner = field[1:-1, 1:-1, 1:-1]
    blurred = ndimage.uniform_filter(ndimage.uniform_filter(inner, widths), widths)
    inner[:] = np.where(inner, np.maximum(blurred, 150), np.minimum(blurred, 105))
    return field
