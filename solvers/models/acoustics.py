"""Sources of sound inside the domain; the kernel is in `kernels/acoustic_source.fpp`."""

from functools import reduce
from math import pi, sqrt

import numpy as np

from directrix.runtime.base import Argument
from directrix.solvers.case.case import Case
from directrix.solvers.case.keys import Key
from directrix.solvers.flow import Flow
from directrix.solvers.grid import Reals, num_dims_of
from directrix.solvers.models.acoustic_sheets import MAX_ELEMENTS, SUPPORTS, Sheet, Source
from directrix.solvers.models.base import Model, Stage
from directrix.solvers.models.cell_lists import upload_cells
from directrix.solvers.scheme import num_fluids_of

MAX_SOURCES = 100
_SINE, _GAUSSIAN, _SQUARE, _BROADBAND = 1, 2, 3, 4
_PULSES = {_SINE: "sine", _GAUSSIAN: "Gaussian", _SQUARE: "square", _BROADBAND: "broadband, unsupported"}
_SPREAD = 1.25  # the standard deviation of a sheet's profile, in cells
_LEAST_STRENGTH = 1e-10
_MFC_ARC_POWER = -0.85
_MFC_UNSET_PLACE = -1e6


class AcousticSources(Model):
    title = "Acoustic sources"
    name = "acoustic sources"
    switch = "acoustic_source"
    keys = (
        Key("acoustic_source", bool, "emit sound inside the domain"),
        Key("num_source", int, "sources", 1, at_least=0, at_most=MAX_SOURCES),
        Key("acoustic(#)%support", int, "shape", choices={number: shape.name for number, shape in SUPPORTS.items()}),
        Key("acoustic(#)%loc(#)", float, "the middle of the source; a focused one aims along x from here"),
        Key("acoustic(#)%dir", float, "in 1D its sign, else the angle from x towards y, is the way that sound goes"),
        Key("acoustic(#)%length", float, "extent of a line or rectangle in the x-y plane", above=0),
        Key("acoustic(#)%height", float, "extent of a rectangle along z", above=0),
        Key("acoustic(#)%foc_length", float, "distance to the focus", above=0),
        Key("acoustic(#)%aperture", float, "width of a focused source", above=0),
        Key("acoustic(#)%num_elements", int, "elements of an array", at_least=1, at_most=MAX_ELEMENTS),
        Key("acoustic(#)%element_on", int, "the only element that sounds; 0 for all", 0, at_least=0),
        Key("acoustic(#)%element_spacing_angle", float, "gap between arcs, seen from the focus", at_least=0),
        Key("acoustic(#)%element_polygon_ratio", float, "a disc's diameter over the distance to the next", above=0),
        Key("acoustic(#)%rotate_angle", float, "turns a ring of discs about x", 0.0),
        Key("acoustic(#)%pulse", int, "signal", choices=_PULSES),
        Key("acoustic(#)%mag", float, "amplitude of the emitted pressure"),
        Key("acoustic(#)%delay", float, "when a sine or square starts, else at once; when a Gaussian peaks"),
        Key("acoustic(#)%frequency", float, "of a sine or square", above=0),
        Key("acoustic(#)%wavelength", float, "in place of frequency", above=0),
        Key("acoustic(#)%npulse", float, "periods of a sine or square", at_least=0),
        Key("acoustic(#)%gauss_sigma_time", float, "standard deviation of a Gaussian in time", above=0),
        Key("acoustic(#)%gauss_sigma_dist", float, "in place of gauss_sigma_time, the same in space", above=0),
        Key("acoustic(#)%dipole", bool, "send the same pressure to both sides"),
    )

    @classmethod
    def is_used(cls, case: Case) -> bool:
        return case.flag("acoustic_source") and case.integer("num_source") > 0

    def __init__(self, case: Case) -> None:
        super().__init__(case)
        self._sources = [Source(case, f"acoustic({number + 1})%") for number in range(case.integer("num_source"))]
        for source in self._sources:
            self._sheet(source, [np.zeros(1)] * num_dims_of(case))  # so that a bad shape is refused before the run
        self._signals = [self._signal(source) for source in self._sources]
        shapes = {SUPPORTS[source.integer("support")].name for source in self._sources}
        differs = {
            "acoustic sources see the step's start in every stage": case.integer("time_stepper") > 1,
            "an acoustic source adds its whole mass to each fluid": num_fluids_of(case) > 1,
            "the mass from an acoustic source brings no qv": any(
                case.real(f"fluid_pp({fluid + 1})%qv") for fluid in range(num_fluids_of(case))
            ),
            "a rectangular acoustic source has half its height": "rectangle" in shapes,
            "the strength of an acoustic arc depends on the unit of length": bool(shapes & {"arc", "array of arcs"})
            and not case.flag("cyl_coord"),
        }
        self.departures = [text for text, applies in differs.items() if applies]

    def _sheet(self, source: Source, centres: list[Reals]) -> Sheet:
        support = SUPPORTS[source.integer("support")]
        demand = f"is a {support.name}, which needs a {support.num_dims}D grid"
        source.require(support.num_dims == len(centres), "support", demand)
        unset_z = _MFC_UNSET_PLACE if self.case.mfc_compatible and not support.is_focused else None
        place = [
            self.case.real(f"{source.prefix}loc({d + 1})", unset_z if d == 2 else None) for d in range(len(centres))
        ]
        with np.errstate(invalid="ignore"):  # a cell at the very focus has no heading
            return support.sheet(source, [centre - at for centre, at in zip(centres, place, strict=True)])

    def _signal(self, source: Source) -> Reals:
        """The entries that the kernel names."""
        case, pulse = self.case, source.integer("pulse")
        if pulse == _BROADBAND:
            case.unsupported(source.prefix + "pulse", "broadband acoustic sources")
        is_focused = SUPPORTS[source.integer("support")].is_focused
        source.require(not (is_focused and pulse == _SQUARE), "pulse", "cannot be square for a focused source")
        is_single = pulse == _GAUSSIAN
        in_time, in_space = ("gauss_sigma_time", "gauss_sigma_dist") if is_single else ("frequency", "wavelength")
        is_timed = case.has(source.prefix + in_time)
        source.require(is_timed != case.has(source.prefix + in_space), in_time, f"or {in_space} must be set, not both")
        duration, extent = (source.real(in_time), 0.0) if is_timed else (0.0, source.real(in_space))
        return np.array(
            [
                source.real("mag"),
                case.real(source.prefix + "delay", None if is_single else 0.0),
                1 / duration if is_timed and not is_single else duration,
                extent,
                0.0 if is_single else source.real("npulse"),
                self._focusing(source.real("foc_length")) if is_focused else 0.0,
            ]
        )

    def _focusing(self, focal_length: float) -> float:
        """The mean curvature of the sheet; an arc is curved one way of two, unless it turns about the axis."""
        if num_dims_of(self.case) == 3 or self.case.flag("cyl_coord"):
            return 1 / focal_length
        return float(focal_length**_MFC_ARC_POWER) if self.case.mfc_compatible else 0.5 / focal_length

    def attach(self, flow: Flow) -> None:
        self._launches: list[dict[str, Argument]] = []
        axes = flow.grid.axes[: flow.grid.num_dims]
        centres = list(flow.block.centres(flow.grid)[: len(axes)])
        widths = np.ix_(*(axis.widths[cells] for axis, cells in zip(flow.grid.axes, flow.block.cells, strict=True)))
        spread = _SPREAD * reduce(np.maximum, widths[: len(axes)])
        for source, signal in zip(self._sources, self._signals, strict=True):
            sheet = self._sheet(source, centres)
            strength = sheet.covers * np.exp(-0.5 * (sheet.distance / spread) ** 2) / (sqrt(2 * pi) * spread)
            sounds = strength >= _LEAST_STRENGTH
            if not any(flow.ranks.all_gather(bool(sounds.any()))) and not self.case.mfc_compatible:
                self.case.fail(source.prefix + "loc(1)", f"{source.prefix[:-1]} covers no cell of the grid")
            if not sounds.any():
                continue
            heading = np.array([np.broadcast_to(component, sounds.shape)[sounds] for component in sheet.heading])
            self._launches.append(
                {
                    "cells": upload_cells(flow, np.argwhere(sounds) + flow.block.first),
                    "strength": flow.upload(strength[sounds]),
                    "heading": flow.upload(heading),
                    "signal": flow.upload(signal),
                    "pulse": source.integer("pulse"),
                    "both_ways": self.case.flag(source.prefix + "dipole"),
                }
            )

    def add_sources(self, flow: Flow, stage: Stage) -> None:
        time = stage.now.time if self.case.mfc_compatible else stage.time
        for arguments in self._launches:
            flow.launch("acoustic_source.add_sound", time=time, **arguments)
